/* Checks that an edit of a protobuf object's metadata can be read back from the result. */
#include "fuzz.h"

#include "base/scan.h"
#include "kube/object/meta.h"
#include "kube/object/protobuf.h"

FUZZ(input)
{
    static const struct meta_edit edit = { .name = "renamed",
                                           .version = "7",
                                           .labels = { { "a", "set" }, { "b", NULL } },
                                           .annotations = { { "c", "set" } } };
    AUTO_BUF struct buf before = { 0 }, edited = { 0 }, after = { 0 };
    bool readable = buf_add_protobuf_metadata(&before, input);
    bool editable = buf_add_edited_protobuf(&edited, input, &edit);
    REQUIRE((readable || !before.size) && (editable || !edited.size));
    if (!readable || !editable)
        return;
    struct meta old, new;
    REQUIRE(buf_add_protobuf_metadata(&after, buf_span(&edited)));
    REQUIRE(meta_read(buf_span(&before), &old) && meta_read(buf_span(&after), &new));
    REQUIRE(same(new.name, "renamed") && new.version == 7 && same(new.namespace, old.namespace));
    REQUIRE(scan_equals(scan_get(new.labels, "a"), "set") && !scan_get(new.labels, "b").data);
    REQUIRE(new.owners.size == old.owners.size);
}
