/* Checks that whatever pod an AdmissionReview holds, it is refused with a message or gets the
 * sidecar and its version's label. The pod also serves as the workload's template. */
#include "fuzz.h"

#include "managed/model/version.h"

FUZZ(input)
{
    json_auto_t *review = json_parse(input);
    json_t *pod = json_at(review, "request.object");
    if (!json_is_object(pod))
        return;
    json_auto_t *managed = json_build("{s:{s:s,s:s},s:{s:{s:s},s:{s:[{s:s}]}}}", "metadata",
                                      "namespace", "shop", "name", "op", "spec", "workload", "name",
                                      "op", "settings", "kinds", "resource", "dbs.example.com");
    struct error err = { 0 };
    AUTO(managed_spec_free) struct managed_spec spec = { 0 };
    REQUIRE(managed_spec_read(&spec, managed, &err) == 0);

    json_auto_t *template = json_deep_copy(pod), *candidates = json_array();
    json_auto_t *record = template_container(&spec, template, &err)
                              ? version_record(&spec, template, candidates, &err)
                              : NULL;
    json_auto_t *admitted = record ? version_admit_pod(&spec, record, pod, "baton", 0, &err) : NULL;
    if (!admitted) {
        REQUIRE(*err.message);
        return;
    }
    const json_t *first = json_array_get(json_at(admitted, "spec.initContainers"), 0);
    const json_t *label = json_object_get(json_at(admitted, "metadata.labels"), VERSION_LABEL);
    REQUIRE(same(json_string_at(first, "name"), "baton-sidecar"));
    REQUIRE(json_equal(label, json_at(record, "id")));
    REQUIRE(json_is_object(json_at(admitted, "metadata.annotations")));
}
