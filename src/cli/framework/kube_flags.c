#include "cli/framework/kube_flags.h"

const struct flag kube_flags[] = {
    { "namespace", 'n', FLAG_STRING, offsetof(struct kube_options, namespace), "NAME",
      "The namespace to use (default: the context's namespace)" },
    { "kubeconfig", 0, FLAG_STRING, offsetof(struct kube_options, kubeconfig), "FILE",
      "The kubeconfig file to use (default: KUBECONFIG, or ~/.kube/config)" },
    { "context", 0, FLAG_STRING, offsetof(struct kube_options, context), "NAME",
      "The kubeconfig context to use (default: the current context)" },
    { 0 },
};
