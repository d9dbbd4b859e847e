#include "sidecar/observe/infer_ties.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

/* The best tie so far. `runner_up` is another kind that has a tie with the same score, or NULL. */
struct choice {
    json_t *tie;
    const struct seen_kind *kind, *runner_up;
    int score;
};

struct tie_inference {
    const struct evidence *evidence;
    const struct findings *findings;
    const struct seen_object *object;
    struct choice choice;
};

enum { SCORE_MOVES_BY_ITSELF = 1, SCORE_SAME_NAMESPACE = 2, SCORE_SAYS_KIND = 4 };

/* Keeps `tie` if it has the best score so far. Steals the reference. */
static void offer(struct tie_inference *search, const struct seen_kind *kind, json_t *tie,
                  int score)
{
    struct choice *choice = &search->choice;
    if (!json_at(findings_entry(search->findings, kind), "follows"))
        score += SCORE_MOVES_BY_ITSELF;
    if (!choice->tie || score > choice->score) {
        json_decref(choice->tie);
        *choice = (struct choice){ tie, kind, .score = score };
        return;
    }
    if (score == choice->score && kind != choice->kind)
        choice->runner_up = kind;
    json_decref(tie);
}

static bool is_kind_name(const char *text, const struct seen_kind *kind)
{
    return kind->name && strcasecmp(text, kind->name) == 0;
}

/* Returns a selector for the object's label whose value is the kind's name, or NULL. The caller
 * frees it. */
static char *kind_selector(const struct seen_object *object, const struct seen_kind *kind,
                           const char *except)
{
    const char *key;
    json_t *value;
    json_object_foreach (object->labels, key, value)
        if (!same(key, except) && is_kind_name(json_string_value(value), kind))
            return join_with(key, "=", json_string_value(value));
    return NULL;
}

/* True if the text or a label suggests that the object belongs to another of the operator's
 * kinds. */
static bool says_other_kind(const struct tie_inference *search, const char *text, const char *key,
                            const struct seen_kind *kind)
{
    VEC_FOREACH (const struct seen_kind *, other, &search->evidence->kinds) {
        if (other == kind || !evidence_is_operators(search->evidence, other))
            continue;
        AUTO_FREE char *selector = kind_selector(search->object, other, key);
        if (selector || mentions_kind(text, other))
            return true;
    }
    return false;
}

/* True if a child of this kind has the key with a value other than its owner's name. The key is
 * then a constant, or names something else, and matches a resource only by chance. */
static bool is_refuted(const struct evidence *evidence, const struct seen_kind *kind, bool label,
                       const char *key)
{
    VEC_FOREACH (const struct seen_object *, child, &evidence->objects) {
        const json_t *owner = json_array_get(child->owners, 0);
        const json_t *value = json_object_get(label ? child->labels : child->annotations, key);
        if (value && json_array_size(child->owners) == 1 &&
            evidence_owner_kind(evidence, owner) == kind &&
            !json_equal(value, json_at(owner, "name")))
            return true;
    }
    return false;
}

static const char *label_with_value(const struct seen_object *object, const json_t *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach (object->labels, key, value)
        if (json_equal(value, wanted))
            return key;
    return NULL;
}

static void offer_key(struct tie_inference *search, const struct seen_kind *kind, bool label,
                      const char *key, const char *name)
{
    const struct seen_object *object = search->object;
    const char *word = strchr(key, '/') ? strchr(key, '/') + 1 : key;
    const json_t *namespace = json_object_get(kind->namespace_of, name);
    if (!namespace || same(word, "managed-by") || same(word, "part-of") ||
        same(word, "component") || is_refuted(search->evidence, kind, label, key))
        return;
    bool here = seen_kind_has(kind, object->namespace, name), named = mentions_kind(word, kind);
    AUTO_FREE char *selector = named ? NULL : kind_selector(object, kind, key);
    if (!named && !selector &&
        (is_kind_name(name, kind) || says_other_kind(search, word, key, kind)))
        return;
    offer(search, kind,
          json_build("{s:s,s:s*,s:s*}", label ? "label" : "annotation", key, "selector", selector,
                     "namespaceLabel", here ? NULL : label_with_value(object, namespace)),
          (named || selector ? SCORE_SAYS_KIND : 0) + (here ? SCORE_SAME_NAMESPACE : 0));
}

static void offer_keys(struct tie_inference *search, const struct seen_kind *kind)
{
    const char *key;
    json_t *value;
    json_object_foreach (search->object->labels, key, value)
        offer_key(search, kind, true, key, json_string_value(value));
    json_object_foreach (search->object->annotations, key, value)
        offer_key(search, kind, false, key, json_string_value(value));
}

static bool is_separator(char c)
{
    return c == '-' || c == '.' || !c;
}

static void offer_pattern(struct tie_inference *search, const struct seen_kind *kind, size_t start,
                          size_t end)
{
    const struct seen_object *object = search->object;
    const char *rest = object->name + end;
    size_t fixed = strlen(rest);
    while (fixed && isdigit((unsigned char)rest[fixed - 1]))
        fixed--;
    /* A trailing ordinal, as in "data-db-0", becomes a wildcard. */
    bool ordinal = fixed && rest[fixed] && rest[fixed - 1] == '-';
    AUTO_FREE char *pattern =
        format("%.*s{name}%.*s%s", (int)start, object->name, (int)(ordinal ? fixed : strlen(rest)),
               rest, ordinal ? "*" : "");
    bool named = mentions_kind(pattern, kind);
    AUTO_FREE char *selector = named ? NULL : kind_selector(object, kind, NULL);
    if (!named && !selector && says_other_kind(search, pattern, NULL, kind))
        return;
    int longest_first = (int)(end - start) * 2 * SCORE_SAYS_KIND;
    offer(search, kind,
          json_build("{s:s++,s:s*}", "name", object->kind->resource, "/", pattern, "selector",
                     selector),
          longest_first + (named || selector ? SCORE_SAYS_KIND : 0));
}

static void offer_names(struct tie_inference *search, const struct seen_kind *kind)
{
    const char *name = search->object->name;
    size_t length = is_dns_subdomain(name) ? strlen(name) : 0;
    for (size_t start = 0; start < length; start++)
        for (size_t end = start + 1; (!start || is_separator(name[start - 1])) && end <= length;
             end++) {
            AUTO_FREE char *part =
                is_separator(name[end]) ? xstrndup(name + start, end - start) : NULL;
            if (part && !is_kind_name(part, kind) &&
                seen_kind_has(kind, search->object->namespace, part))
                offer_pattern(search, kind, start, end);
        }
}

bool infer_tie(const struct evidence *evidence, const struct seen_object *object,
               struct findings *findings)
{
    struct tie_inference search = { evidence, findings, .object = object };
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
        if (findings_entry(findings, kind))
            offer_keys(&search, kind);
    /* Name patterns are tried only for an object without owners. A pod, for example, is attributed
     * through its controller, and its name has no fixed pattern. */
    bool by_name = !search.choice.tie && !json_array_size(object->owners);
    VEC_FOREACH (const struct seen_kind *, kind, &evidence->kinds)
        if (by_name && findings_entry(findings, kind))
            offer_names(&search, kind);
    json_auto_t *tie = search.choice.tie;
    if (tie && search.choice.runner_up)
        vec_push(&findings->problems,
                 format("%s could belong to one of %s or of %s, which have the same name. Observe "
                        "again with different names, or add the tie to the profile",
                        object->title, search.choice.kind->resource,
                        search.choice.runner_up->resource));
    else if (tie)
        append_unique(findings_entry(findings, search.choice.kind), "ties", json_incref(tie));
    return tie != NULL;
}
