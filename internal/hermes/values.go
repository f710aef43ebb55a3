package hermes

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/volley/volley/internal/jsontext"
	"github.com/volley/volley/internal/pyjson"
)

// object is a JSON object whose keys are not known in advance, and keep their order.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o))
	for i, m := range o {
		value, err := jsontext.Marshal(m.value)
		if err != nil {
			return nil, err
		}
		members[i] = jsontext.String(m.key) + ":" + string(value)
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

func objectOf(value gjson.Result) (o object) {
	for key, value := range value.ForEach {
		o = append(o, member{key.Str, json.RawMessage(value.Raw)})
	}
	return o
}

func (o object) with(key string, value any) object {
	if at := slices.IndexFunc(o, func(m member) bool { return m.key == key }); at >= 0 {
		return slices.Replace(o, at, at+1, member{key, value})
	}
	return append(o, member{key, value})
}

// stamp writes a time as Hermes does: local, with no zone.
func stamp(t time.Time) string { return t.Local().Format("2006-01-02T15:04:05.000000") }

func round(x float64, decimals int) pyjson.Float {
	scale := math.Pow10(decimals)
	return pyjson.Float(math.RoundToEven(x*scale) / scale)
}

// ratio is 0 of nothing.
func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }
