// Package lograte bounds the lines that clients can make a node log.
package lograte

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// A Log passes on so many different lines a minute with each message. The first of a later
// minute says how many were omitted. Its methods may be called from any goroutine.
type Log struct {
	logger    *slog.Logger
	perMinute int

	mutex   sync.Mutex
	minutes map[string]*minute
}

type minute struct {
	began   time.Time
	lines   map[string]bool
	omitted int
}

// New returns a Log, whose messages must be constants.
func New(logger *slog.Logger, perMinute int) *Log {
	return &Log{logger: logger, perMinute: perMinute, minutes: map[string]*minute{}}
}

// Info is as in slog.
func (l *Log) Info(message string, args ...any) { l.log(slog.LevelInfo, message, args) }

// Warn is as in slog.
func (l *Log) Warn(message string, args ...any) { l.log(slog.LevelWarn, message, args) }

func (l *Log) log(level slog.Level, message string, args []any) {
	omitted, admitted := l.admit(message, args)
	if omitted > 0 {
		args = append(args, "omitted_before", omitted)
	}
	if admitted {
		l.logger.Log(context.Background(), level, message, args...)
	}
}

// admit drops repeats, so that one client that keeps trying does not hide the others.
func (l *Log) admit(message string, args []any) (omitted int, admitted bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	m := l.minutes[message]
	if m == nil || time.Since(m.began) >= time.Minute {
		if m != nil {
			omitted = m.omitted
		}
		m = &minute{began: time.Now(), lines: map[string]bool{}}
		l.minutes[message] = m
	}
	if len(m.lines) < l.perMinute {
		if line := fmt.Sprintln(args...); !m.lines[line] {
			m.lines[line] = true
			return omitted, true
		}
	}
	m.omitted++
	return 0, false
}
