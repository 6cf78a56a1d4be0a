package manifest

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// maxPriceBytes bounds a price list.
const maxPriceBytes = 128 << 10

// Price is an entry of the operator's own list of flavors.
type Price struct {
	Name         string      `json:"name"`
	PricePerHour api.Decimal `json:"pricePerHour"`
	// Allocatable counts over what the cloud says of the flavor.
	Allocatable corev1.ResourceList `json:"allocatable"`
}

// ReadPrices reads such a list, as YAML or JSON. An empty path has none.
func ReadPrices(path string) ([]Price, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLarge := fmt.Errorf("the file is larger than the limit of %d KiB", maxPriceBytes>>10)
	prices, err := readPrices(cappedReader{file, new(int64(maxPriceBytes)), tooLarge})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return prices, nil
}

func readPrices(in io.Reader) (prices []Price, err error) {
	text, err := io.ReadAll(in)
	if err != nil {
		return nil, err
	}
	list, err := newReader().toJSON(section{text: text})
	if err != nil {
		return nil, err
	}
	if len(list) <= len("[]") || list[0] != '[' {
		return nil, errors.New("want a list of flavors, each with a name and a pricePerHour")
	}
	if err := explain(json.Unmarshal(list, &prices, kubernetesDecoding, json.RejectUnknownMembers(true))); err != nil {
		return nil, err
	}
	for i, p := range prices {
		price, err := p.PricePerHour.Value(0)
		if err != nil || price <= 0 || p.Name == "" {
			return nil, fmt.Errorf("[%d]: want a name, and a pricePerHour above zero such as 0.068", i)
		}
		prices[i].PricePerHour = api.DecimalOf(price)
	}
	return prices, nil
}
