package api

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxDevices is the most that one entry of a template's devices stands for.
const MaxDevices = 128

// Devices are alike, and published by one driver of dynamic resource allocation.
type Devices struct {
	// Driver is the name in its ResourceSlices, such as gpu.nvidia.com.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Driver string `json:"driver"`
	// Count is how many a node has.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=128
	Count int32 `json:"count"`
	// Attributes describe each device, as in a ResourceSlice. State all that a DeviceClass or a claim selects by.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Attributes map[string]DeviceAttribute `json:"attributes,omitempty"`
	// Capacity is what each device offers, such as memory: 80Gi.
	// +kubebuilder:validation:MaxProperties=32
	// +optional
	Capacity map[string]DeviceCapacity `json:"capacity,omitempty"`
}

// DeviceAttribute has exactly one of its fields.
// +kubebuilder:validation:MinProperties=1
// +kubebuilder:validation:MaxProperties=1
type DeviceAttribute struct {
	// +optional
	Int *int64 `json:"int,omitempty"`
	// +optional
	Bool *bool `json:"bool,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	// +optional
	String *string `json:"string,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Version *string `json:"version,omitempty"`
}

// DeviceCapacity is an amount such as 80Gi.
// +kubebuilder:validation:Pattern=`^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$`
type DeviceCapacity string

var deviceCapacity = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|[MGTPE]|Ki|[MGTPE]i)?$`)

// Quantity parses it.
func (c DeviceCapacity) Quantity() (resource.Quantity, error) {
	if !deviceCapacity.MatchString(string(c)) {
		return resource.Quantity{}, errors.New("must be an amount such as 80Gi")
	}
	return resource.ParseQuantity(string(c))
}

// Validate names the first field that cannot be used.
func (d *Devices) Validate() error {
	if len(d.Driver) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(strings.ToLower(d.Driver))) > 0 {
		return errors.New("driver: must be a name such as gpu.nvidia.com")
	}
	if d.Count < 1 || d.Count > MaxDevices {
		return fmt.Errorf("count: must be from 1 to %d", MaxDevices)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Capacity)) {
		if _, err := d.Capacity[name].Quantity(); err != nil {
			return fmt.Errorf("capacity.%s: %w", name, err)
		}
	}
	return nil
}
