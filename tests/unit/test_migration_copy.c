#include "base/text.h"
#include "migration/copy.h"
#include "migration/fields.h"
#include "unit.h"

/* JSON is written here with single quotes. To be freed. */
static char *quoted(const char *text)
{
    char *json = xstrdup(text);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    return json;
}

static json_t *parsed(const char *text)
{
    AUTO_FREE char *json = quoted(text);
    return must(json_parse(span_of(json)));
}

static void assert_json(const json_t *got, const char *want)
{
    json_auto_t *wanted = parsed(want);
    if (!json_equal(got, wanted))
        fail_msg("got %s, not %s", got ? json_text(got) : "nothing", want);
}

static char *copy_of(const char *old, char **ret_clash)
{
    json_auto_t *object = parsed("{'spec':{'to':{'group':'new.io','version':'v2','kind':'Gadget'},"
                                 "'renameKeys':{'old.io/':'new.io/','old.io/x-':'x.io/'},"
                                 "'waitFor':{'condition':'Ready'},"
                                 "'holdAnnotations':{'old.io/paused':'true'}}}");
    struct migration_spec spec;
    migration_spec_read(&spec, object);
    AUTO_FREE char *text = quoted(old);
    return copy_body(&spec, span_of(text), ret_clash);
}

TEST(a_copy_is_renamed_held_and_marked)
{
    AUTO_FREE char *body =
        copy_of("{'metadata':{'name':'a','namespace':'n','uid':'u1','resourceVersion':'7',"
                "'labels':{'old.io/tier':'db','old.io/x-y':'1','not.old.io/z':'2',"
                "'baton.dev/operator-owner':'v1','a.io/desired-operator-owner':'v2'},"
                "'annotations':{'old.io/note':'hi','a.io/operator-owner-claim':'v2','baton.dev/"
                "migrated-to':'u0',"
                "'kubectl.kubernetes.io/last-applied-configuration':'{}'},"
                "'finalizers':['old.io/clean','new.io/clean'],'ownerReferences':[{'uid':'boss'}]},"
                "'status':{'conditions':[{'type':'Ready'},{'type':'Done','observedGeneration':3}],"
                "'observedGeneration':3,'serial':9}}",
                NULL);
    json_auto_t *copy = json_parse(span_of(body));
    assert_int_equal(json_object_del(json_at(copy, "metadata.annotations"), COPIED_DIGEST), 0);
    assert_json(copy,
                "{'apiVersion':'new.io/v2','kind':'Gadget','metadata':{'name':'a',"
                "'namespace':'n','labels':{'new.io/tier':'db','x.io/y':'1','not.old.io/z':'2'},"
                "'annotations':{'new.io/note':'hi','old.io/paused':'true','new.io/paused':'true',"
                "'baton.dev/migrating':'true','baton.dev/migrated-from':'u1'},"
                "'finalizers':['new.io/clean'],'ownerReferences':[{'uid':'boss'}]},"
                "'status':{'conditions':[{'type':'Done'}],'serial':9}}");
}

TEST(fields_keep_their_bytes)
{
    AUTO_FREE char *body = copy_of("{'data':[0.10],'metadata':{'name':'a','uid':'u'},"
                                   "'spec':{'big':18446744073709551615,'old.io/key':null}}",
                                   NULL);
    assert_contains(body,
                    "\"data\":[0.10],\"spec\":{\"big\":18446744073709551615,\"old.io/key\":null}}");
}

TEST(two_values_for_one_key_are_refused)
{
    AUTO_FREE char *clash = NULL;
    AUTO_FREE char *agreeing =
        copy_of("{'metadata':{'name':'a','labels':{'old.io/k':'1','new.io/k':'1'}}}", &clash);
    assert_non_null(agreeing);
    assert_null(
        copy_of("{'metadata':{'name':'a','labels':{'old.io/k':'1','new.io/k':'2'}}}", &clash));
    assert_contains(clash, "label new.io/k");
}

TEST(lost_fields_are_named)
{
    static const struct {
        const char *old, *new, *paths;
        size_t count;
    } cases[] = {
        { "{'spec':{'a':1}}", "{'spec':{'a':1,'default':2}}", "", 0 },
        { "{'kind':'A','metadata':{'a':1},'status':{'a':1}}", "{'kind':'B'}", "", 0 },
        { "{'spec':{'a':null,'b':'\\u0041'}}", "{'spec':{'b':'A'}}", "", 0 },
        { "{'spec':{'a':1,'b':2}}", "{'spec':{'a':'1'}}", ".spec.a .spec.b", 2 },
        { "{'spec':{'status':1}}", "{'spec':{}}", ".spec.status", 1 },
        { "{'spec':[{'a':1},{'a':2},3]}", "{'spec':[{'a':1},{}]}", ".spec[1].a .spec[2]", 2 },
        { "{'spec':{'a':1}}", "{'spec':[1]}", ".spec", 1 },
        { "{'a':1,'b':1,'c':1,'d':1,'e':1,'f':1}", "{}", ".a .b .c .d .e", 6 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *old = quoted(cases[i].old), *new = quoted(cases[i].new);
        AUTO_STRINGS struct vec paths = { 0 };
        assert_int_equal(lost_fields(span_of(old), span_of(new), &paths), cases[i].count);
        AUTO_FREE char *list = strings_join(&paths, " ");
        assert_string_equal(list, cases[i].paths);
    }
}

#define HEIR "{'apiVersion':'new.io/v1','kind':'Gadget','name':'a','uid':'new'"

TEST(the_new_owner_takes_the_old_ones_place)
{
    static const struct kind kind = { "new.io", "v1", "gadgets", "Gadget", true };
    static const char *const cases[][2] = {
        { NULL, "[" HEIR "}]" },
        { "null", "[" HEIR "}]" },
        { "[{'uid':'x','name':'a','controller':true}]",
          "[{'uid':'x','name':'a','controller':true}," HEIR "}]" },
        { "[{'uid':'x'},{'uid':'old'},{'uid':'y'}]", "[{'uid':'x'}," HEIR "},{'uid':'y'}]" },
        { "[{'uid':'old','controller':true,'blockOwnerDeletion':true}]",
          "[" HEIR ",'controller':true,'blockOwnerDeletion':true}]" },
        { "[{'uid':'new','name':'stale'}]", "[" HEIR "}]" },
        { "[{'uid':'old','controller':true},{'uid':'new','controller':false}]",
          "[" HEIR ",'controller':true}]" },
        { "[{'uid':'new'},{'uid':'old','controller':true}]", "[" HEIR ",'controller':true}]" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *before = cases[i][0] ? quoted(cases[i][0]) : NULL;
        json_auto_t *after = owners_moved(span_of(before), "old", &kind, "a", "new");
        assert_json(after, cases[i][1]);
    }
}

/* Returns a spec whose `fields` are given. It borrows from *ret_object. */
static struct migration_spec spec_with_fields(const char *fields, json_t **ret_object)
{
    struct migration_spec spec;
    *ret_object =
        parsed("{'spec':{'from':{'group':'old.io'},'to':{'group':'new.io','version':'v2'}}}");
    json_object_set_new(json_at(*ret_object, "spec"), "fields", parsed(fields));
    migration_spec_read(&spec, *ret_object);
    return spec;
}

TEST(fields_are_renamed_dropped_and_rewritten)
{
    /* With a `problem`, the result does not matter. */
    static const struct {
        const char *fields, *old, *new, *problem;
    } cases[] = {
        { "{'rename':{'.spec.a':'.spec.b'}}", "{'spec':{'a':1.50,'c':2}}",
          "{'spec':{'c':2,'b':1.50}}", NULL },
        { "{'rename':{'.spec.a':'.spec.b'}}", "{'spec':{'c':2}}", "{'spec':{'c':2}}", NULL },
        { "{'rename':{'.spec.a':'.spec.b'}}", "{'spec':{'a':1,'b':1}}", "{'spec':{'b':1}}", NULL },
        { "{'rename':{'.spec.a':'.spec.a.b'}}", "{'spec':{'a':[1]}}", "{'spec':{'a':{'b':[1]}}}",
          NULL },
        { "{'rename':{'.spec.x.y':'.z.w'}}", "{'spec':{'x':{'y':1},'c':2}}",
          "{'spec':{'c':2},'z':{'w':1}}", NULL },
        { "{'rename':{'.spec.l[].a':'.spec.l[].b'}}", "{'spec':{'l':[{'a':1},{},3]}}",
          "{'spec':{'l':[{'b':1},{},3]}}", NULL },
        { "{'drop':['.spec.l[].a','.status.x','.spec.m[].a']}",
          "{'spec':{'l':[{'a':1}],'m':[]},'status':{'x':1}}",
          "{'spec':{'l':[{}],'m':[]},'status':{}}", NULL },
        { "{'rewriteGroup':['.l[].g']}",
          "{'l':[{'g':'old.io'},{'g':'old.io/v1'},{'g':'old.io.x'},{'g':'old.io/vault'},{'g':1}]}",
          "{'l':[{'g':'new.io'},{'g':'new.io/v2'},{'g':'old.io.x'},{'g':'new.io/vault'},{'g':1}]}",
          NULL },
        { "{'rewriteGroup':['.g'],'groups':{'old.io':'third.io'}}", "{'g':'old.io/name'}",
          "{'g':'third.io/name'}", NULL },
        { "{'rewriteGroup':['.s.g'],'rename':{'.s':'.t'}}", "{'s':{'g':'old.io'}}",
          "{'t':{'g':'new.io'}}", NULL },
        { "{'rename':{'.s.a':'.s.b'}}", "{'s':{'a':1,'b':2}}", NULL, "another value" },
        { "{'rename':{'.s.a':'.s.b.c'}}", "{'s':{'a':1,'b':2}}", NULL, "not an object" },
        { "{'rename':{'.s.a':'.s.b','.s.b':'.s.c'}}", "{}", NULL, "another rename" },
        { "{'rename':{'.s[].a':'.a'}}", "{}", NULL, "out of a list" },
        { "{'rename':{'spec.a':'.b'}}", "{}", NULL, "not the path" },
        { "{'rename':{'.a[':'.b'}}", "{'a':[1]}", NULL, "not the path" },
        { "{'drop':['.metadata.ownerReferences']}", "{}", NULL, "outside the metadata" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_auto_t *object = NULL;
        struct migration_spec spec = spec_with_fields(cases[i].fields, &object);
        AUTO_FREE char *problem = NULL, *old = quoted(cases[i].old);
        AUTO_FREE char *got = fields_convert(&spec, span_of(old), &problem);
        AUTO_FREE char *wanted = cases[i].new ? quoted(cases[i].new) : NULL;
        if (wanted ? problem || strcmp(got, wanted) != 0
                   : !problem || !strstr(problem, or_empty(cases[i].problem)))
            fail_msg("%s gives %s, and %s", cases[i].fields, got, problem ? problem : "no problem");
    }
}

TEST(a_renamed_field_keeps_its_manager)
{
    json_auto_t *object = NULL;
    struct migration_spec spec =
        spec_with_fields("{'rename':{'.spec.l[].a':'.spec.l[].b'},'drop':['.spec.x']}", &object);
    json_auto_t *set = parsed("{'f:spec':{'f:x':{},'f:l':{'k:1':{'.':{},'f:a':{}}}}}");
    json_auto_t *converted = fields_convert_set(&spec, set);
    assert_json(converted, "{'f:spec':{'f:l':{'k:1':{'.':{},'f:b':{}}}}}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_is_renamed_held_and_marked),
        cmocka_unit_test(fields_keep_their_bytes),
        cmocka_unit_test(two_values_for_one_key_are_refused),
        cmocka_unit_test(lost_fields_are_named),
        cmocka_unit_test(fields_are_renamed_dropped_and_rewritten),
        cmocka_unit_test(a_renamed_field_keeps_its_manager),
        cmocka_unit_test(the_new_owner_takes_the_old_ones_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
