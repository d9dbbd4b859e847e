/* Answers one AdmissionReview for a pod of a managed operator. It reads everything from the API
 * server, so that any replica can answer, and it stores the version's record before it admits the
 * pod. On any failure the pod is refused. */
#ifndef BATON_MANAGED_WEBHOOK_ADMISSION_H
#define BATON_MANAGED_WEBHOOK_ADMISSION_H

#include "base/json.h"
#include "kube/discovery/discovery.h"
#include "runtime/http.h"

/* What all admissions share. */
struct admissions {
    struct kube *kube;
    struct discovery *discovery;
    const char *image;
    struct vec running;
};

void admission_start(struct admissions *all, struct http_request *request);
void admissions_cancel(struct admissions *all);

/* Asks for the RBAC rules of a pod template's service account. rules_of_review() reads the reply.
 */
struct kube_call *rules_review(struct kube *kube, const char *namespace, const json_t *template,
                               void (*done)(const struct kube_reply *reply, void *arg), void *arg);
/* Returns NULL if the rules are not all known. */
json_t *rules_of_review(const struct kube_reply *reply);

#endif
