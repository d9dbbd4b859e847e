#include "cli/common/check_flags.h"

#include <math.h>

#include "base/text.h"
#include "kube/object/expression.h"

#define AT(field) offsetof(struct check_options, field)

const struct flag check_flags[] = {
    { "check-prometheus", 0, FLAG_STRING, AT(prometheus), "URL",
      "The Prometheus server to query before each wave and during each soak" },
    { "check-query", 0, FLAG_STRING, AT(query), "PROMQL",
      "The query to send to that Prometheus server" },
    { "check-fail-above", 0, FLAG_STRING, AT(fail_above), "NUMBER",
      "Fail the Prometheus check if a sample is above this number" },
    { "check-fail-below", 0, FLAG_STRING, AT(fail_below), "NUMBER",
      "Fail the Prometheus check if a sample is below this number" },
    { "check-secret", 0, FLAG_STRING, AT(secret), "NAME",
      "A Secret in the controller's namespace, with a token and a ca.crt for Prometheus" },
    { "check-resource", 0, FLAG_STRING, AT(resource), "RESOURCE/NAME",
      "Another resource that must be healthy before each wave and during each soak" },
    { "check-namespace", 0, FLAG_STRING, AT(namespace), "NAME",
      "The namespace of --check-resource" },
    { "check-health", 0, FLAG_LIST, AT(healthy), "EXPRESSION",
      "An expression that --check-resource must satisfy (default Ready=True)" },
    { 0 },
};

int set_expressions(json_t *holder, const char *name, const char *flag, const struct vec *texts,
                    struct error *err)
{
    VEC_FOREACH (const char *, text, texts) {
        if (expression_check(text, err) < 0)
            return fail_in(err, "%s", flag);
        json_array_append_new(json_ensure_array(holder, name), json_printable(text));
    }
    return 0;
}

static int set_bound(json_t *holder, const char *name, const char *flag, const char *text,
                     struct error *err)
{
    char *end = NULL;
    if (!text)
        return 0;
    double value = strtod(text, &end);
    if (end == text || *end || !isfinite(value))
        return fail(err, "%s: \"%s\" is not a number; write it as 0.01", flag, text);
    return json_object_set_new(holder, name, json_real(value));
}

/* Appends {name: TYPE, TYPE: {}} to spec.checks, and returns the inner object, borrowed. */
static json_t *add_check(json_t *spec, const char *type)
{
    json_t *check = json_build("{s:s}", "name", type);
    json_array_append_new(json_ensure_array(spec, "checks"), check);
    return json_ensure_object(check, type);
}

static void set_text(json_t *holder, const char *name, const char *text)
{
    if (text)
        json_object_set_new(holder, name, json_printable(text));
}

static int add_prometheus(json_t *spec, const struct check_options *options, struct error *err)
{
    bool bounded = options->fail_above || options->fail_below;
    if (!options->prometheus && !options->query && !bounded && !options->secret)
        return 0;
    if (!options->prometheus || !options->query || !bounded)
        return fail(err, "a Prometheus check needs --check-prometheus, --check-query, and "
                         "--check-fail-above or --check-fail-below");
    json_t *check = add_check(spec, "prometheus");
    set_text(check, "url", options->prometheus);
    set_text(check, "secretName", options->secret);
    /* A query may have line breaks, which set_text() would escape. */
    if (json_object_set_new(check, "query", json_string(options->query)) < 0)
        return fail(err, "--check-query is not UTF-8");
    if (set_bound(check, "failAbove", "--check-fail-above", options->fail_above, err) < 0)
        return -1;
    return set_bound(check, "failBelow", "--check-fail-below", options->fail_below, err);
}

static int add_resource(json_t *spec, const struct check_options *options, struct error *err)
{
    if (!options->resource && !options->namespace && !options->healthy.count)
        return 0;
    if (!strchr(or_empty(options->resource), '/'))
        return fail(err, "name the resource to check with --check-resource RESOURCE/NAME");
    json_t *check = add_check(spec, "resource");
    set_text(check, "name", options->resource);
    set_text(check, "namespace", options->namespace);
    return set_expressions(check, "healthy", "--check-health", &options->healthy, err);
}

int set_checks(json_t *spec, const struct check_options *options, struct error *err)
{
    return add_prometheus(spec, options, err) < 0 ? -1 : add_resource(spec, options, err);
}
