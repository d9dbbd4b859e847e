#include "kube/object/protobuf.h"

#include "base/scan.h"

static const char magic[4] = { 'k', '8', 's', '\0' };

enum { WIRE_VARINT = 0, WIRE_64 = 1, WIRE_BYTES = 2, WIRE_32 = 5 };
enum {
    ENVELOPE_RAW = 2,
    OBJECT_METADATA = 1,
    OBJECT_SPEC = 2,
    SPEC_REPLICAS = 1,
    PAIR_KEY = 1,
    PAIR_VALUE = 2
};
enum {
    META_NAME = 1,
    META_NAMESPACE = 3,
    META_VERSION = 6,
    META_LABELS = 11,
    META_ANNOTATIONS = 12,
    META_OWNERS = 13,
};
enum { OWNER_KIND = 1, OWNER_NAME = 3, OWNER_UID = 4, OWNER_API_VERSION = 5, OWNER_CONTROLLER = 6 };

struct protobuf_field {
    uint64_t number, integer;
    struct span bytes; /* This is absent unless the field is length-delimited. */
    struct span whole;
};

static bool skip(struct span *rest, uint64_t size)
{
    if (size > rest->size)
        return false;
    rest->data += size, rest->size -= size;
    return true;
}

static bool read_varint(struct span *rest, uint64_t *ret)
{
    *ret = 0;
    for (unsigned shift = 0; shift < 64 && rest->size; shift += 7) {
        unsigned char byte = (unsigned char)*rest->data;
        skip(rest, 1);
        *ret |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_payload(struct span *rest, unsigned wire_type, struct protobuf_field *field)
{
    if (wire_type == WIRE_64 || wire_type == WIRE_32)
        return skip(rest, wire_type == WIRE_64 ? 8 : 4);
    if (!read_varint(rest, &field->integer))
        return false;
    if (wire_type != WIRE_BYTES)
        return wire_type == WIRE_VARINT;
    field->bytes = (struct span){ rest->data, field->integer };
    return skip(rest, field->integer);
}

/* Reads the next field. Returns false at the end of the message, and also at a malformed field,
 * where *message is left non-empty. */
static bool next_field(struct span *message, struct protobuf_field *ret)
{
    struct span rest = *message;
    uint64_t tag;
    *ret = (struct protobuf_field){ 0 };
    /* Reject huge field numbers. Go truncates them to 32 bits, so the API server could take such a
     * field for another one. */
    if (!read_varint(&rest, &tag) || tag > UINT32_MAX || !read_payload(&rest, tag & 7, ret))
        return false;
    ret->number = tag >> 3;
    ret->whole = span_between(message->data, rest.data);
    *message = rest;
    return true;
}

/* Returns the last field with that number, which is the one that a decoder keeps. */
static struct protobuf_field find_field(struct span message, uint64_t number)
{
    struct protobuf_field found = { 0 };
    for (struct protobuf_field field; next_field(&message, &field);)
        if (field.number == number)
            found = field;
    return found;
}

/* Returns how often the field occurs, or -1 if the message is malformed. */
static int count_fields(struct span message, uint64_t number)
{
    int count = 0;
    for (struct protobuf_field field; next_field(&message, &field);)
        count += field.number == number;
    return message.size ? -1 : count;
}

struct protobuf_layers {
    struct span envelope, object, metadata;
};

static bool unwrap(struct span body, struct protobuf_layers *ret)
{
    if (body.size < sizeof magic || memcmp(body.data, magic, sizeof magic) != 0)
        return false;
    ret->envelope = span_between(body.data + sizeof magic, span_end(body));
    ret->object = find_field(ret->envelope, ENVELOPE_RAW).bytes;
    ret->metadata = find_field(ret->object, OBJECT_METADATA).bytes;
    /* Reject repeated metadata. The API server's decoder would merge the copies, and so see other
     * metadata than this code does. */
    return count_fields(ret->envelope, ENVELOPE_RAW) == 1 &&
           count_fields(ret->object, OBJECT_METADATA) == 1 && count_fields(ret->metadata, 0) == 0;
}

static void add_member(struct buf *json, const char *name, struct span message, uint64_t number)
{
    buf_printf(json, "\"%s\":", name);
    buf_add_json_string(json, find_field(message, number).bytes);
    buf_add_char(json, ',');
}

bool buf_add_protobuf_metadata(struct buf *json, struct span body)
{
    struct protobuf_layers layers;
    if (!unwrap(body, &layers))
        return false;
    AUTO_BUF struct buf labels = { 0 }, annotations = { 0 }, owners = { 0 };
    struct protobuf_field field;
    for (struct span rest = layers.metadata; next_field(&rest, &field);) {
        if (field.number == META_LABELS || field.number == META_ANNOTATIONS) {
            struct buf *map = field.number == META_LABELS ? &labels : &annotations;
            buf_separate(map, ",");
            buf_add_json_string(map, find_field(field.bytes, PAIR_KEY).bytes);
            buf_add_char(map, ':');
            buf_add_json_string(map, find_field(field.bytes, PAIR_VALUE).bytes);
        } else if (field.number == META_OWNERS) {
            buf_separate(&owners, ",");
            buf_add_char(&owners, '{');
            add_member(&owners, "apiVersion", field.bytes, OWNER_API_VERSION);
            add_member(&owners, "kind", field.bytes, OWNER_KIND);
            add_member(&owners, "name", field.bytes, OWNER_NAME);
            add_member(&owners, "uid", field.bytes, OWNER_UID);
            buf_printf(&owners, "\"controller\":%s}",
                       find_field(field.bytes, OWNER_CONTROLLER).integer ? "true" : "false");
        }
    }
    buf_add_text(json, "{\"metadata\":{");
    add_member(json, "name", layers.metadata, META_NAME);
    add_member(json, "namespace", layers.metadata, META_NAMESPACE);
    add_member(json, "resourceVersion", layers.metadata, META_VERSION);
    buf_printf(json, "\"labels\":{%s},\"annotations\":{%s},\"ownerReferences\":[%s]}}",
               buf_text(&labels), buf_text(&annotations), buf_text(&owners));
    return true;
}

int64_t protobuf_spec_replicas(struct span body)
{
    struct protobuf_layers layers;
    if (!unwrap(body, &layers))
        return -1;
    struct protobuf_field replicas =
        find_field(find_field(layers.object, OBJECT_SPEC).bytes, SPEC_REPLICAS);
    return replicas.number && !replicas.bytes.data ? (int32_t)replicas.integer : -1;
}

static void add_varint(struct buf *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buf_add_char(out, (char)(value | 0x80));
    buf_add_char(out, (char)value);
}

static void add_field(struct buf *out, uint64_t number, struct span bytes)
{
    add_varint(out, number << 3 | WIRE_BYTES);
    add_varint(out, bytes.size);
    buf_add_span(out, bytes);
}

static void add_replacing(struct buf *out, struct span message, uint64_t number, struct span bytes)
{
    for (struct protobuf_field field; next_field(&message, &field);) {
        if (field.number == number)
            add_field(out, number, bytes);
        else
            buf_add_span(out, field.whole);
    }
}

static bool pair_is_edited(struct span entry, const struct pair pairs[EDIT_PAIRS])
{
    struct span key = find_field(entry, PAIR_KEY).bytes;
    for (size_t i = 0; i < EDIT_PAIRS && pairs[i].key; i++)
        if (span_is(key, pairs[i].key))
            return true;
    return false;
}

static void add_pairs(struct buf *out, uint64_t number, const struct pair pairs[EDIT_PAIRS])
{
    for (size_t i = 0; i < EDIT_PAIRS && pairs[i].key; i++) {
        if (!pairs[i].value)
            continue;
        AUTO_BUF struct buf entry = { 0 };
        add_field(&entry, PAIR_KEY, span_of(pairs[i].key));
        add_field(&entry, PAIR_VALUE, span_of(pairs[i].value));
        add_field(out, number, buf_span(&entry));
    }
}

static bool is_edited(const struct protobuf_field *field, const struct meta_edit *edit)
{
    return (field->number == META_NAME && edit->name) ||
           (field->number == META_VERSION && edit->version) ||
           (field->number == META_LABELS && pair_is_edited(field->bytes, edit->labels)) ||
           (field->number == META_ANNOTATIONS && pair_is_edited(field->bytes, edit->annotations));
}

bool buf_add_edited_protobuf(struct buf *out, struct span body, const struct meta_edit *edit)
{
    struct protobuf_layers layers;
    if (!unwrap(body, &layers))
        return false;
    AUTO_BUF struct buf metadata = { 0 }, object = { 0 };
    if (edit->name)
        add_field(&metadata, META_NAME, span_of(edit->name));
    for (struct protobuf_field field; next_field(&layers.metadata, &field);)
        if (!is_edited(&field, edit))
            buf_add_span(&metadata, field.whole);
    if (edit->version)
        add_field(&metadata, META_VERSION, span_of(edit->version));
    add_pairs(&metadata, META_LABELS, edit->labels);
    add_pairs(&metadata, META_ANNOTATIONS, edit->annotations);

    add_replacing(&object, layers.object, OBJECT_METADATA, buf_span(&metadata));
    buf_add(out, magic, sizeof magic);
    add_replacing(out, layers.envelope, ENVELOPE_RAW, buf_span(&object));
    return true;
}
