// An ordinary controller-runtime operator that knows nothing of Baton. For each Widget it keeps a
// ConfigMap, which the Widget owns, and a Secret, which a finalizer removes.
package main

import (
	"context"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// The linker sets it, to make two builds.
var version string

const finalizer = "interop.example.com/secret"

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size int `json:"size"`
	} `json:"spec"`
	Status struct {
		Version string `json:"version,omitempty"`
	} `json:"status,omitempty"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	out := &WidgetList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Widget))
	}
	return out
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	widget := &Widget{}
	if err := r.Get(ctx, request.NamespacedName, widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if widget.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, widget)
	}
	return ctrl.Result{}, r.provide(ctx, widget)
}

func childOf(widget *Widget) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}
}

func (r reconciler) provide(ctx context.Context, widget *Widget) error {
	if controllerutil.AddFinalizer(widget, finalizer) {
		if err := r.Update(ctx, widget); err != nil {
			return err
		}
	}
	data := map[string]string{"version": version, "size": fmt.Sprint(widget.Spec.Size)}
	settings := &corev1.ConfigMap{ObjectMeta: childOf(widget)}
	if _, err := controllerutil.CreateOrUpdate(ctx, r.Client, settings, func() error {
		settings.Data = data
		return ctrl.SetControllerReference(widget, settings, r.Scheme())
	}); err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: childOf(widget)}
	if _, err := controllerutil.CreateOrPatch(ctx, r.Client, secret, func() error {
		secret.Labels = map[string]string{"widget": widget.Name, "version": version}
		return nil
	}); err != nil {
		return err
	}
	if widget.Status.Version == version {
		return nil
	}
	widget.Status.Version = version
	return r.Status().Update(ctx, widget)
}

func (r reconciler) finalize(ctx context.Context, widget *Widget) error {
	if !controllerutil.RemoveFinalizer(widget, finalizer) {
		return nil
	}
	err := r.Delete(ctx, &corev1.Secret{ObjectMeta: childOf(widget)})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return r.Update(ctx, widget)
}

func run() error {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	group := schema.GroupVersion{Group: "interop.example.com", Version: "v1"}
	scheme.AddKnownTypes(group, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, group)

	// In a pod it is unset, and the namespace comes from the service account's files.
	electionNamespace := os.Getenv("ELECTION_NAMESPACE")
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:                  scheme,
		Metrics:                 metrics.Options{BindAddress: "0"},
		LeaderElection:          true,
		LeaderElectionID:        "widget-leader",
		LeaderElectionNamespace: electionNamespace,
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{os.Getenv("WATCH_NAMESPACE"): {}},
		},
	})
	if err != nil {
		return err
	}
	err = ctrl.NewControllerManagedBy(manager).
		For(&Widget{}).
		Owns(&corev1.ConfigMap{}).
		Complete(reconciler{manager.GetClient()})
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
