package memcluster

import (
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// customObject is any custom resource. Its spec and status stay text, which is
// never edited, and has its keys in order so that equal content is equal text.
type customObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   jsontext.Value `json:"spec,omitzero"`
	Status jsontext.Value `json:"status,omitzero"`
}

func (o *customObject) DeepCopyObject() runtime.Object {
	c := *o
	o.DeepCopyInto(&c.ObjectMeta)
	return &c
}

func (o *customObject) decode(body []byte) error {
	if err := json.Unmarshal(body, o); err != nil {
		return err
	}
	if o.Kind == "" {
		return errors.New("the object has no kind")
	}
	for _, part := range []*jsontext.Value{&o.Spec, &o.Status} {
		if len(*part) > 0 {
			if err := part.Format(jsontext.ReorderRawObjects(true)); err != nil {
				return err
			}
		}
	}
	return nil
}
