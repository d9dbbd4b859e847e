#include "unit.h"

#include "sidecar/policy/attribution.h"

static const struct kind widget = { "example.com", "v1", "widgets", "Widget", true };
static const struct kind backup = { "example.com", "v1", "backups", "Backup", true };
static const struct kind stateful_set = { "apps", "v1", "statefulsets", "StatefulSet", true };

/* The texts below have ' for ". */
#define PROFILE                                                                            \
    "{'kinds':[{'resource':'widgets.example.com','ties':[{'label':'of'},{'name':'secrets/" \
    "key-{name}'}]},"                                                                      \
    "{'resource':'backups.example.com','follows':'.spec.widget'}]}"
#define OBJECT(more) "{'metadata':{'namespace':'a','name':'x'" more "}}"
#define OWNERS(list) ",'ownerReferences':[" list "]"
#define WIDGET(name, more) \
    "{'apiVersion':'example.com/v1','kind':'Widget','name':'" name "'" more "}"
#define SET "{'apiVersion':'apps/v1','kind':'StatefulSet','name':'set','uid':'1'}"
#define SECRETS "/api/v1/namespaces/a/secrets"

static const struct {
    const char *name, *url;
    const char *body;   /* NULL: a delete */
    const char *stored; /* NULL: missing. "": forbidden */
    const char *result;
} cases[] = {
    { "the controller comes first", SECRETS "/x", NULL,
      OBJECT(OWNERS(WIDGET("db", "") "," WIDGET("web", ",'controller':true"))), "a/web" },
    { "several owners share it", SECRETS "/x", NULL,
      OBJECT(OWNERS(WIDGET("db", "") "," WIDGET("web", ""))), "a/db a/web co-owned" },
    { "a label ties it", SECRETS "/x", NULL, OBJECT(",'labels':{'of':'db'}"), "a/db" },
    { "also to another namespace", SECRETS "/x", NULL, OBJECT(",'labels':{'of':'far'}"), "b/far" },
    { "a label that names nothing does not", SECRETS "/x", NULL, OBJECT(",'labels':{'of':'none'}"),
      "untied" },
    { "a name pattern does", SECRETS, "{'metadata':{'name':'key-db'}}", NULL, "a/db" },
    { "a chain of owners does", SECRETS "/x", NULL, OBJECT(OWNERS(SET)), "a/db" },
    { "the stored object decides", SECRETS "/x", OBJECT(",'labels':{'of':'web'}"),
      OBJECT(",'labels':{'of':'db'}"), "a/db" },
    { "the body counts where that leads nowhere", SECRETS "/x", OBJECT(",'labels':{'of':'web'}"),
      OBJECT(""), "a/web" },
    { "a missing target is told apart", SECRETS "/x", NULL, NULL, "untied missing" },
    { "and one that cannot be read", SECRETS "/x", NULL, "", "untied blind" },
    { "a resource is its own", "/apis/example.com/v1/namespaces/a/widgets/db", "{}", NULL, "a/db" },
    { "one that goes just after it was read is missing",
      "/apis/example.com/v1/namespaces/a/widgets/dying", "{}", OBJECT(""), "untied missing" },
    { "a new follower is its parent's", "/apis/example.com/v1/namespaces/a/backups",
      "{'spec':{'widget':'web'}}", NULL, "a/web" },
    { "a collection is all its objects'", SECRETS, NULL,
      "{'metadata':{'resourceVersion':'9'},'items':[" OBJECT(",'labels':{'of':'db'}") "," OBJECT(
          "") "]}",
      "a/db untied" },
    { "an empty one is nobody's", SECRETS, NULL, "{'metadata':{'resourceVersion':'9'},'items':[]}",
      "" },
};

static char *json(const char *text)
{
    char *copy = xstrdup(or_empty(text));
    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';
    return copy;
}

static void ignore(struct resource *resource UNUSED, void *arg UNUSED)
{
}

static void add_widget(struct store *store, const char *namespace, const char *name)
{
    AUTO_FREE char *text =
        json("{'metadata':{'uid':'1','labels':{'baton.dev/operator-owner':'me'}}}");
    struct meta meta;
    meta_read(span_of(text), &meta);
    store_record(store, store_entry(store, store->kinds, namespace, name, 1), span_of(text), &meta,
                 1);
}

static void answer(struct attribution *attribution, const struct lookup *lookup, const char *stored)
{
    const char *set = OBJECT(",'uid':'1'" OWNERS(WIDGET("db", ",'controller':true")));
    bool owner = lookup->type == LOOKUP_OWNER;
    AUTO_FREE char *text = json(owner ? set : stored);
    bool gone = lookup->resource && lookup->resource->api.presence == PRESENCE_GONE;
    int status = owner ? 200 : !stored || gone ? 404 : *stored ? 200 : 403;
    if (lookup->type == LOOKUP_RESOURCE && !resource_lives(lookup->resource))
        store_mark_deleted(attribution->store, lookup->resource, 1);
    attribution_feed(attribution, &(struct kube_reply){ status, .body = span_of(text) },
                     &stateful_set);
}

static char *attribute(struct store *store, const char *url, const char *body_text,
                       const char *stored)
{
    AUTO(route_free) struct route route = { 0 };
    AUTO(body_free) struct body body = { 0 };
    AUTO_FREE char *text = json(body_text);
    struct error err;
    assert_int_equal(route_parse(url, &route, &err), 0);
    if (body_text)
        assert_int_equal(body_read(TYPE_JSON, span_of(text), &body, &(int){ 0 }, &err), 0);
    AUTO(attribution_reset)
    struct attribution attribution = { store, &route, &body, store_kind_of(store, &route),
                                       .collection = !body_text && !route.name };
    for (struct lookup lookup; (lookup = attribution_next(&attribution)).type != LOOKUP_NONE;)
        answer(&attribution, &lookup, stored);

    AUTO_BUF struct buf result = { 0 };
    VEC_FOREACH (const struct resource *, subject, &attribution.subjects)
        buf_printf(&result, " %s/%s", subject->namespace, subject->name);
    buf_printf(&result, "%s%s%s%s", attribution.co_owned ? " co-owned" : "",
               attribution.untied ? " untied" : "", attribution.missing ? " missing" : "",
               attribution.unreadable ? " blind" : "");
    return xstrdup(buf_text(&result) + (result.size > 0));
}

TEST(writes_are_attributed)
{
    AUTO_FREE char *text = json(PROFILE);
    json_auto_t *document = json_parse(span_of(text));
    AUTO(profile_free) struct profile profile = { 0 };
    struct keys keys;
    struct error err;
    assert_int_equal(profile_read(document, &profile, &err) | keys_init(&keys, NULL, &err), 0);
    AUTO(store_free) struct store store = { "me", &keys, &profile, .changed = ignore };
    store_init(&store);
    store_set_kind(&store, &store.kinds[0], &widget);
    store_set_kind(&store, &store.kinds[1], &backup);
    add_widget(&store, "a", "db");
    add_widget(&store, "a", "web");
    add_widget(&store, "b", "far");

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *result = attribute(&store, cases[i].url, cases[i].body, cases[i].stored);
        if (!same(result, cases[i].result))
            fail_msg("%s: %s", cases[i].name, result);
    }
    MAP_FOREACH (const struct resource *, resource, &store.resources)
        assert_int_equal(resource->references, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_are_attributed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
