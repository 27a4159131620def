package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// counted returns "1 record" or "2 records".
func counted[N int | int16 | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// sized returns "512 B" or "1.5 GiB".
func sized(bytes int64) string {
	const prefixes = "KMGTPE"
	size, prefix := float64(bytes), -1
	for ; size >= 1024; prefix++ {
		size /= 1024
	}
	if prefix < 0 {
		return fmt.Sprintf("%d B", bytes)
	}
	return fmt.Sprintf("%.1f %ciB", size, prefixes[prefix])
}

// timed returns "1h" or "1m30s".
func timed(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// listed returns "1,2", or "-" for no ids.
func listed[ID int | int32](ids []ID) string {
	return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", ","), "-")
}

// either returns "a, b or c".
func either(words []string) string {
	last := len(words) - 1
	return strings.TrimPrefix(strings.Join(words[:last], ", ")+" or ", " or ") + words[last]
}

func orDash[T any](value *T) any {
	if value == nil {
		return "-"
	}
	return *value
}
