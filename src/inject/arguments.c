/* Builds the sidecar's command line from the user's flags, the manifest and the profile. */
#include "base/text.h"
#include "inject/injection.h"

/* Appends one argument with each "$" doubled, because Kubernetes would expand "$(NAME)". */
static void add_word(json_t *words, const char *flag, const char *value)
{
    AUTO_BUF struct buf word = { 0 };
    buf_add_text(&word, flag);
    for (const char *c = value; *c; c++) {
        if (*c == '$')
            buf_add_char(&word, '$');
        buf_add_char(&word, *c);
    }
    json_array_append_new(words, json_printable(buf_text(&word)));
}

/* Appends --profile. The sidecar cannot read the user's file, so it gets the file's content. */
static void add_profile(json_t *words, const struct injection *injection)
{
    const char *given = injection->options->sidecar.rules.profile;
    if (injection->profile->built_in) {
        add_word(words, "--profile=", injection->profile->name);
    } else if (same(given, "none")) {
        add_word(words, "--profile=", given);
    } else if (given) {
        json_auto_t *document = must(json_copy(injection->profile->document));
        json_object_del(document, "notes");
        AUTO_FREE char *text = json_text(document);
        add_word(words, "--profile=", text);
    }
}

/* Returns where the kind starts in an argument such as "--follower=KIND=FIELD", or NULL if it names
 * none. */
static const char *kind_in(const char *word)
{
    static const char *const before_value[] = { "--follower=", "--view=", "--child-label=",
                                                "--child-annotation=" };
    for (size_t i = 0; i < COUNT(before_value); i++) {
        const char *argument = after_prefix(word, before_value[i]);
        if (argument && strchr(argument, '='))
            return argument;
    }
    return after_prefix(word, "--resource=");
}

/* Appends an argument with its kind as PLURAL.GROUP, because a short name could mean another kind
 * in the cluster than in the manifest. */
static void add_with_full_kind(json_t *words, struct manifest *manifest, const char *word)
{
    const char *start = kind_in(word);
    AUTO_FREE char *spelling = start ? xstrndup(start, strcspn(start, "=")) : NULL;
    struct resolved_kind kind = { 0 };
    struct error ignored;
    if (!spelling || manifest_resolve_kind(spelling, &kind, manifest, &ignored) < 0) {
        add_word(words, "", word);
        return;
    }
    AUTO_FREE char *full =
        format("%.*s%.*s.%s%s%s%s", (int)(start - word), word, (int)strcspn(kind.resource, "."),
               kind.resource, kind.version, *kind.version ? "." : "", resource_group(kind.resource),
               start + strlen(spelling));
    add_word(words, "", full);
}

static void add_election_leases(json_t *words, const struct injection *injection)
{
    const struct vec *given = &injection->options->sidecar.rules.election_leases;
    VEC_FOREACH (const char *, lease, &injection->profile->election_leases) {
        AUTO_FREE char *located = election_lease_located(injection, lease);
        if (strings_have(given, lease) || !same(located, lease))
            add_word(words, "--election-lease=", located);
    }
}

json_t *sidecar_arguments(const struct injection *injection, const char *listen,
                          const char *metrics)
{
    json_t *words = json_build("[s]", "sidecar"), *copy;
    AUTO_FREE char *workload = format("%s/%s", json_text_at(injection->workload, "kind"),
                                      object_name(injection->workload));
    add_word(words, "--operator=", injection->operator_name);
    add_word(words, "--owner-id=", injection->owner_id);
    if (!injection->options->any_version)
        add_word(words, "--workload=", workload);
    add_word(words, "--listen=", listen);
    add_word(words, "--metrics-address=", metrics);
    add_word(words, "--write-kubeconfig=", STATE_PATH "/kubeconfig");
    add_word(words, "--write-service-account=", ACCESS_PATH);
    add_profile(words, injection);
    VEC_FOREACH (const char *, word, &injection->options->arguments)
        if (!after_prefix(word, "--profile=") && !after_prefix(word, "--election-lease="))
            add_with_full_kind(words, injection->manifest, word);
    add_election_leases(words, injection);
    size_t index;
    json_array_foreach (injection->api_copies, index, copy) {
        AUTO_FREE char *value = format("%s/%s=%s", json_text_at(copy, "resource"),
                                       json_text_at(copy, "name"), json_text_at(copy, "copy"));
        add_word(words, "--config-copy=", value);
    }
    return words;
}
