package kubeling

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"time"
)

// Config has the fields of kubeling's config file, such as "nodes", "preset" and "manifests".
// Relative paths start from the directory of the package under test.
type Config = map[string]any

// Options has the options of the library's method of the same name, such as "namespace" and "timeout".
// A duration is a [time.Duration] or a string such as "10s". A pattern is a string or a [*regexp.Regexp].
type Options = map[string]any

// Object is a Kubernetes object. It can be the Object field of an unstructured.Unstructured.
type Object = map[string]any

// toJSONValue converts the values whose default JSON encoding the server would misread.
func toJSONValue(value any) any {
	switch typed := value.(type) {
	case time.Duration:
		return typed.Milliseconds()
	case *regexp.Regexp:
		return Options{"regexp": typed.String()}
	case map[string]any:
		converted := maps.Clone(typed)
		for key, field := range typed {
			converted[key] = toJSONValue(field)
		}
		return converted
	case []map[string]any:
		return convertItems(typed)
	case []any:
		return convertItems(typed)
	}
	return value
}

func convertItems[Item any](items []Item) []any {
	converted := make([]any, len(items))
	for index, item := range items {
		converted[index] = toJSONValue(item)
	}
	return converted
}

func mergeOptions(options []Options) Options {
	merged := Options{}
	for _, each := range options {
		maps.Copy(merged, each)
	}
	return merged
}

func getEnvironment() map[string]string {
	environment := map[string]string{}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			environment[name] = value
		}
	}
	return environment
}
