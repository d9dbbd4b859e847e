/* Checks that written YAML reads back as the same value, both for parsed input and for arbitrary
 * text used as a key and a string. */
#include "fuzz.h"

#include "yaml/scalar.h"
#include "yaml/yaml.h"

/* Compares two values, but allows JSON's 1.0 to come back from YAML as 1, as it does in kubectl. */
static bool alike(const json_t *value, const json_t *again)
{
    if (json_is_real(value))
        return json_is_number(again) && json_number_value(again) == json_real_value(value);
    if (!json_array_size(value) && !json_object_size(value))
        return json_equal(value, again);
    size_t index;
    const char *key;
    json_t *member;
    json_array_foreach (value, index, member)
        if (!alike(member, json_array_get(again, index)))
            return false;
    json_object_foreach ((json_t *)value, key, member)
        if (!alike(member, json_object_get(again, key)))
            return false;
    return json_array_size(value) == json_array_size(again) &&
           json_object_size(value) == json_object_size(again);
}

static void round_trip(const json_t *value)
{
    AUTO_BUF struct buf text = { 0 };
    struct error err;
    buf_add_yaml(&text, value);
    json_auto_t *again = yaml_read(buf_span(&text), "written", &err);
    REQUIRE(alike(value, again));
}

FUZZ(input)
{
    AUTO_FREE char *text = text_of(input);
    json_decref(yaml_plain_value(text));
    json_auto_t *as_string = json_pack("{s:[s]}", text, text);
    if (as_string)
        round_trip(as_string);

    struct error err;
    json_auto_t *lines = json_object();
    json_auto_t *value = yaml_read_with_lines(input, "input", lines, &err);
    if (value)
        round_trip(value);

    AUTO(yaml_stream_free) struct yaml_stream stream = { 0 };
    json_auto_t *objects = json_array();
    if (yaml_read_all(input, "input", &stream, &err) < 0)
        return;
    VEC_FOREACH (struct yaml_document *, document, &stream.documents) {
        REQUIRE(document->text.data >= stream.text.data &&
                span_end(document->text) <= span_end(buf_span(&stream.text)));
        yaml_flatten(document->value, objects, &err);
    }
}
