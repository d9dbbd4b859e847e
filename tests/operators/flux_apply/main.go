// Applies and prunes a manifest with the library that Flux's kustomize-controller uses.
//
//	flux-apply NEW.yaml [OLD.yaml]
//
// It prints one line for each object: the action, and the object. KUBECONFIG names the cluster.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func read(path string) []*unstructured.Unstructured {
	objects := must(utils.ReadObjects(must(os.Open(path))))
	if err := normalize.UnstructuredList(objects); err != nil {
		log.Fatal(err)
	}
	return objects
}

func main() {
	ctx := context.Background()
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.QPS = -1
	kube := must(client.New(config, client.Options{}))
	poller := polling.NewStatusPoller(kube, kube.RESTMapper(), polling.Options{})
	owner := ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"}
	manager := ssa.NewResourceManager(kube, poller, owner)

	objects := read(os.Args[1])
	manager.SetOwnerLabels(objects, "operator", "flux-system")
	changes := must(manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())).Entries

	if len(os.Args) > 2 {
		stale := slices.DeleteFunc(read(os.Args[2]), func(old *unstructured.Unstructured) bool {
			return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
				return utils.FmtUnstructured(object) == utils.FmtUnstructured(old)
			})
		})
		options := ssa.DefaultDeleteOptions()
		options.Inclusions = manager.GetOwnerLabels("operator", "flux-system")
		changes = append(changes, must(manager.DeleteAll(ctx, stale, options)).Entries...)
	}
	for _, change := range changes {
		fmt.Println(change.Action, change.Subject)
	}
}
