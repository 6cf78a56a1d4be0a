package kube

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// codecs are client-go's own, with a quicker way to read JSON, in which custom resources come.
type codecs struct {
	runtime.NegotiatedSerializer
	media []runtime.SerializerInfo
	json  runtime.Decoder
}

var wire = newCodecs()

func newCodecs() codecs {
	usual := serializer.NewCodecFactory(Scheme).WithoutConversion()
	c := codecs{NegotiatedSerializer: usual, media: slices.Clone(usual.SupportedMediaTypes())}
	for i := range c.media {
		if m := &c.media[i]; m.MediaType == runtime.ContentTypeJSON {
			stream := *m.StreamSerializer
			stream.Serializer = quickJSON{stream.Serializer}
			m.Serializer, m.StreamSerializer = quickJSON{m.Serializer}, &stream
			c.json = m.Serializer
		}
	}
	return c
}

func (c codecs) SupportedMediaTypes() []runtime.SerializerInfo { return c.media }

// quickJSON reads an expected object in one go, where client-go reads the text four
// times. Anything else, such as a Status in its place, is left to client-go.
type quickJSON struct{ runtime.Serializer }

func (q quickJSON) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj := into
	if obj == nil {
		var t metav1.TypeMeta
		if json.Unmarshal(data, &t) == nil {
			obj, _ = Scheme.New(t.GroupVersionKind()) // client-go reports an unknown kind
		}
	}
	if obj != nil && json.Unmarshal(data, obj) == nil {
		_, event := obj.(*metav1.WatchEvent) // it states no kind
		if kind := obj.GetObjectKind().GroupVersionKind(); event || kind.Kind == reflect.TypeOf(obj).Elem().Name() {
			return obj, &kind, nil
		}
	}
	return q.Serializer.Decode(data, defaults, into)
}
