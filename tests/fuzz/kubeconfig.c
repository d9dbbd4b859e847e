/* Checks that a kubeconfig is either rejected with a message or has fields of the right types. The
 * target does not call config_load(), which would open whatever files the input names. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "kube/config/kubeconfig.h"

FUZZ(input)
{
    int fd = memfd_create("kubeconfig", 0);
    REQUIRE(fd >= 0 && write(fd, input.data, input.size) == (ssize_t)input.size);
    AUTO_FREE char *path = format("/proc/self/fd/%d", fd);
    AUTO(kubeconfig_free) struct kubeconfig loaded = { 0 };
    struct error err = { 0 };
    if (kubeconfig_load(path, &loaded, &err) < 0)
        REQUIRE(*err.message);
    close(fd);
    MAP_FOREACH (struct kubeconfig_entry *, user, &loaded.users) {
        const json_t *token = json_object_get(user->fields, "token");
        REQUIRE(!token || json_is_null(token) || json_is_string(token));
        free(kubeconfig_path(user, "tokenFile"));
    }
}
