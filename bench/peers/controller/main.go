// A controller-runtime controller that does nothing. It prints "synced" once its cache has, and
// with -trace the name and the time of each reconciliation.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	group     = flag.String("group", "", "of the kind Widget")
	namespace = flag.String("namespace", "", "of the resources and the Lease")
	lease     = flag.String("lease", "", "elect a leader by this Lease, with the default timings")
	release   = flag.Bool("release", false, "give the Lease up on exit")
	trace     = flag.Bool("trace", false, "print each reconciliation")
	pause     = flag.String("pause", "", "skip the resources that have this annotation")
)

func note(_ context.Context, request ctrl.Request) (ctrl.Result, error) {
	if *trace {
		fmt.Println("reconciled", request.Name, time.Now().UnixMicro())
	}
	return ctrl.Result{}, nil
}

func run() error {
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:                       metrics.Options{BindAddress: "0"},
		LeaderElection:                *lease != "",
		LeaderElectionID:              *lease,
		LeaderElectionNamespace:       *namespace,
		LeaderElectionReleaseOnCancel: *release,
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{*namespace: {}}},
	})
	if err != nil {
		return err
	}
	widget := &metav1.PartialObjectMetadata{}
	widget.SetGroupVersionKind(schema.GroupVersionKind{Group: *group, Version: "v1", Kind: "Widget"})
	unpaused := builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
		return object.GetAnnotations()[*pause] == ""
	}))
	if err := ctrl.NewControllerManagedBy(manager).For(widget, unpaused).Complete(reconcile.Func(note)); err != nil {
		return err
	}
	ctx := ctrl.SetupSignalHandler()
	// Asked for now, the cache is warm in a replica that does not lead yet.
	if _, err := manager.GetCache().GetInformer(ctx, widget); err != nil {
		return err
	}
	go func() {
		if manager.GetCache().WaitForCacheSync(ctx) {
			fmt.Println("synced")
		}
	}()
	return manager.Start(ctx)
}

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.Discard())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
