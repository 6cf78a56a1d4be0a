package memcluster

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var specPath = field.NewPath("spec")

// setDefaults fills in the defaults that matter to scheduling and eviction.
func setDefaults(o object) {
	switch o := o.(type) {
	case *corev1.Namespace:
		metav1.SetMetaDataLabel(&o.ObjectMeta, corev1.LabelMetadataName, o.Name)
		o.Status.Phase = corev1.NamespaceActive
	case *corev1.Node:
		if o.Status.Allocatable == nil {
			o.Status.Allocatable = o.Status.Capacity.DeepCopy()
		}
	case *corev1.Pod:
		defaultPodSpec(&o.Spec)
		// Limits stand in for requests on pods only, never on templates.
		defaultRequests(o.Spec.InitContainers)
		defaultRequests(o.Spec.Containers)
		o.Status.Phase = cmp.Or(o.Status.Phase, corev1.PodPending)
	case *appsv1.Deployment:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
		defaultPodSpec(&o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
		defaultPodSpec(&o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, new(int32(1)))
		defaultPodSpec(&o.Spec.Template.Spec)
	}
}

func defaultPodSpec(spec *corev1.PodSpec) {
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.TerminationGracePeriodSeconds = cmp.Or(spec.TerminationGracePeriodSeconds,
		new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
}

func defaultRequests(containers []corev1.Container) {
	for i := range containers {
		resources := &containers[i].Resources
		for name, limit := range resources.Limits {
			if resources.Requests == nil {
				resources.Requests = corev1.ResourceList{}
			}
			if _, ok := resources.Requests[name]; !ok {
				resources.Requests[name] = limit.DeepCopy()
			}
		}
	}
}

// validate checks metadata, and the fields that Sluice writes or the
// controllers rely on. old is nil on creation.
func validate(r *resource, o, old object) error {
	o.SetManagedFields(nil) // field ownership is not tracked here
	errs := validation.ValidateObjectMetaAccessor(o, r.is(namespaced), validation.NameIsDNSSubdomain, field.NewPath("metadata"))
	switch o := o.(type) {
	case *corev1.Node:
		errs = append(errs, validateTaints(o.Spec.Taints)...)
	case *corev1.Pod:
		errs = append(errs, validateContainers(o.Spec.Containers, specPath)...)
		if old, ok := old.(*corev1.Pod); ok {
			errs = append(errs,
				validation.ValidateImmutableField(o.Spec.NodeName, old.Spec.NodeName, specPath.Child("nodeName"))...)
		}
	case *appsv1.Deployment:
		errs = append(errs, validateWorkload(*o.Spec.Replicas, o.Spec.Selector, o.Spec.Template)...)
	case *appsv1.ReplicaSet:
		errs = append(errs, validateWorkload(*o.Spec.Replicas, o.Spec.Selector, o.Spec.Template)...)
	case *policyv1.PodDisruptionBudget:
		if o.Spec.MinAvailable != nil && o.Spec.MaxUnavailable != nil {
			errs = append(errs, field.Forbidden(specPath, "minAvailable and maxUnavailable cannot both be set"))
		}
	}
	if len(errs) > 0 {
		return invalid(r, o, errs...)
	}
	return nil
}

func validateTaints(taints []corev1.Taint) field.ErrorList {
	var errs field.ErrorList
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range taints {
		path := specPath.Child("taints").Index(i)
		// A taint's key and value follow the rules for labels.
		errs = append(errs, metav1validation.ValidateLabels(map[string]string{taint.Key: taint.Value}, path)...)
		if !slices.Contains(effects, taint.Effect) {
			errs = append(errs, field.NotSupported(path.Child("effect"), taint.Effect, effects))
		}
		if slices.ContainsFunc(taints[:i], func(earlier corev1.Taint) bool { return earlier.MatchTaint(&taint) }) {
			errs = append(errs, field.Duplicate(path, taint.Key))
		}
	}
	return errs
}

func validateContainers(containers []corev1.Container, spec *field.Path) field.ErrorList {
	if len(containers) == 0 {
		return field.ErrorList{field.Required(spec.Child("containers"), "")}
	}
	return nil
}

func validateWorkload(replicas int32, selector *metav1.LabelSelector, template corev1.PodTemplateSpec) field.ErrorList {
	errs := validation.ValidateNonnegativeField(int64(replicas), specPath.Child("replicas"))
	errs = append(errs, metav1validation.ValidateLabels(template.Labels, specPath.Child("template", "metadata", "labels"))...)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || parsed.Empty() || !parsed.Matches(labels.Set(template.Labels)) {
		errs = append(errs, field.Invalid(specPath.Child("selector"), selector, "must select the template's labels"))
	}
	return append(errs, validateContainers(template.Spec.Containers, specPath.Child("template", "spec"))...)
}

func invalid(r *resource, o metav1.Object, errs ...*field.Error) error {
	return apierrors.NewInvalid(r.gvk().GroupKind(), o.GetName(), errs)
}
