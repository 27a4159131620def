//go:build !unix

package kafka

import "math"

func openFileLimit() int { return math.MaxInt32 }
