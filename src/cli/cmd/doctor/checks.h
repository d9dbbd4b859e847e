/* The checks of `baton doctor`. Each runs the event loop, and changes nothing in the cluster. To
 * add a check, declare it here and list it in the table in doctor.c. */
#ifndef BATON_CLI_CMD_DOCTOR_CHECKS_H
#define BATON_CLI_CMD_DOCTOR_CHECKS_H

#include "cli/cmd/doctor/findings.h"

/* A check returns -1 if it could not read what it needs. A check that passes need not add a
 * finding. */
int check_server(struct doctor *doctor, struct error *err);
int check_kubelets(struct doctor *doctor, struct error *err);
int check_crds(struct doctor *doctor, struct error *err);
int check_controller(struct doctor *doctor, struct error *err);
int check_leases(struct doctor *doctor, struct error *err);
int check_owners(struct doctor *doctor, struct error *err);
int check_ties(struct doctor *doctor, struct error *err);
int check_pods(struct doctor *doctor, struct error *err);
int check_nodes(struct doctor *doctor, struct error *err);
int check_hosted(struct doctor *doctor, struct error *err);
int check_rbac(struct doctor *doctor, struct error *err);
int check_webhooks(struct doctor *doctor, struct error *err);
int check_gates(struct doctor *doctor, struct error *err);

#endif
