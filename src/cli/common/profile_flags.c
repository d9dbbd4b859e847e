/* The flags that say which kinds an operator has and how its objects belong to them. */
#include "cli/common/flag_groups.h"
#include "profile/profile.h"

#define AT(field) offsetof(struct profile_flags, field)

const struct flag profile_flags[] = {
    { "profile", 0, FLAG_STRING, AT(profile), "NAME|FILE",
      "The operator's profile: a built-in name, a file, or none (default: the built-in profile for "
      "its image or kind)" },
    { "resource", 0, FLAG_COMMA_LIST, AT(resources), "RESOURCE",
      "A kind that the operator reconciles" },
    { "follower", 0, FLAG_LIST, AT(followers), "RESOURCE=FIELD",
      "A dependent kind, whose objects belong to the resource that their FIELD names" },
    { "child-label", 0, FLAG_COMMA_LIST, AT(child_labels), "[RESOURCE=]KEY",
      "A label whose value names the resource that an object belongs to" },
    { "child-annotation", 0, FLAG_COMMA_LIST, AT(child_annotations), "[RESOURCE=]KEY",
      "An annotation whose value names the resource that an object belongs to" },
    { "shared", 0, FLAG_COMMA_LIST, AT(shared), "RESOURCE/NAME=newest|default",
      "An object that belongs to no single resource" },
    { "watch-namespace", 0, FLAG_COMMA_LIST, AT(watch_namespaces), "NAME",
      "A namespace that the operator is confined to" },
    { 0 },
};
