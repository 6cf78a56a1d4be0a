package kube

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"

	"sluice.dev/sluice/internal/api"
)

// ownCodecs are those for Sluice's own kinds.
type ownCodecs struct{ runtime.NegotiatedSerializer }

func (c ownCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	types := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i := range types {
		if types[i].MediaType == runtime.ContentTypeJSON {
			types[i].Serializer = ownSerializer{types[i].Serializer}
		}
	}
	return types
}

// ownSerializer decodes Sluice's kinds with [api.Decoding], and the API server's errors as usual.
type ownSerializer struct{ runtime.Serializer }

func (s ownSerializer) Decode(
	data []byte, defaults *schema.GroupVersionKind, into runtime.Object,
) (runtime.Object, *schema.GroupVersionKind, error) {
	kind, err := jsonserializer.DefaultMetaFactory.Interpret(data)
	if err != nil || kind.GroupVersion() != api.GroupVersion {
		return s.Serializer.Decode(data, defaults, into)
	}
	obj, err := runtime.UseOrCreateObject(Scheme, Scheme, *kind, into)
	if err != nil {
		return nil, kind, err
	}
	if err := json.Unmarshal(data, obj, api.Decoding); err != nil {
		return nil, kind, fmt.Errorf("decode the %s: %w", kind.Kind, err)
	}
	return obj, kind, nil
}
