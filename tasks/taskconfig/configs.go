// Package taskconfig reads the taskConfigs of a request: StarTree's keys for SegmentPurgeTask, and our own.
// Every error is a *table.Refusal, or a *predicate.Error, and quotes no value that could be personal data.
package taskconfig

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/segpurge/segpurge/table"
)

// Configs is a request's keys and values.
type Configs map[string]string

// withheld stands in for a value that is personal data or a secret.
const withheld = "(withheld)"

// UnmarshalJSON takes strings, numbers and booleans. A number keeps its digits, as a float could round an id.
func (c *Configs) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return table.Refuse(ruleValue, "the task configs must be a JSON object")
	}
	*c = Configs{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key := fmt.Sprint(token)
		if _, twice := (*c)[key]; twice {
			return table.Refuse(ruleValue, "%s is given twice", key)
		}
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return err
		}
		if (*c)[key], err = asText(key, raw); err != nil {
			return err
		}
	}
	return nil
}

func asText(key string, raw json.RawMessage) (text string, err error) {
	switch first := raw[0]; {
	case first == '"':
		err = json.Unmarshal(raw, &text)
	case first == 'n' || first == '[' || first == '{' && key != Snapshots:
		err = table.Refuse(ruleValue, "%s must be a string, a number or a boolean", key)
	default:
		text = string(raw)
	}
	return text, err
}

// Shown gives the configs with all that could be personal data or a secret withheld.
func (c Configs) Shown() Configs {
	shown := make(Configs, len(c))
	for key, value := range c {
		if known, ok := lookup(key); !ok || known.private {
			value = withheld
		}
		shown[key] = value
	}
	return shown
}
