package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var oneLine = strings.NewReplacer("\n\n", "; ", "\n\t", " ", "\n", "; ")

// note prints one line on standard error.
func note(cmd *cobra.Command, format string, args ...any) {
	message := oneLine.Replace(strings.TrimSpace(fmt.Sprintf(format, args...)))
	cmd.PrintErrln("quorlog:", printable(message))
}

// appendPrintable appends text with escapes for whatever a terminal would obey
// rather than show. JSON stays valid JSON, with the same meaning.
func appendPrintable(b, text []byte) []byte {
	for {
		plain := plainPrefix(text)
		if b, text = append(b, text[:plain]...), text[plain:]; len(text) == 0 {
			return b
		}
		r, size := utf8.DecodeRune(text)
		switch r {
		case utf8.RuneError:
			b = fmt.Appendf(b, `\x%02x`, text[0])
		case '\n':
			b = append(b, `\n`...)
		case '\r':
			b = append(b, `\r`...)
		default:
			b = fmt.Appendf(b, `\u%04x`, r)
		}
		text = text[size:]
	}
}

// plainPrefix returns how many bytes at the front of text need no escape.
func plainPrefix(text []byte) (n int) {
	for n < len(text) {
		if c := text[n]; ' ' <= c && c <= '~' || c == '\t' {
			n++
			continue
		}
		r, size := utf8.DecodeRune(text[n:])
		if size == 1 || unicode.IsControl(r) || r == '\u2028' || r == '\u2029' || unicode.Is(unicode.Bidi_Control, r) {
			break
		}
		n += size
	}
	return n
}

func printable(text string) string { return string(appendPrintable(nil, []byte(text))) }

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// printJSON prints a value on one line.
func printJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(appendPrintable(nil, encoded), '\n'))
	}
	return err
}

// printTable aligns columns by the width that they take in a terminal. An empty row starts another table.
func printTable(w io.Writer, rows [][]any) error {
	out := bufio.NewWriter(w)
	for {
		end := slices.IndexFunc(rows, func(row []any) bool { return len(row) == 0 })
		if end < 0 {
			writeAligned(out, rows)
			return out.Flush()
		}
		writeAligned(out, rows[:end])
		fmt.Fprintln(out)
		rows = rows[end+1:]
	}
}

func writeAligned(out *bufio.Writer, rows [][]any) {
	cells, widths := make([][]string, len(rows)), map[int]int{}
	for r, row := range rows {
		for c, value := range row {
			cell := strings.ReplaceAll(printable(fmt.Sprint(value)), "\t", `\t`)
			if cells[r] = append(cells[r], cell); c < len(row)-1 {
				widths[c] = max(widths[c], uniseg.StringWidth(cell))
			}
		}
	}
	for _, row := range cells {
		for c, cell := range row[:len(row)-1] {
			fmt.Fprint(out, cell, strings.Repeat(" ", widths[c]+2-uniseg.StringWidth(cell)))
		}
		fmt.Fprintln(out, row[len(row)-1])
	}
}

// print prints value with --json, and otherwise a line of text.
func (o *clientOptions) print(cmd *cobra.Command, value any, format string, args ...any) error {
	if o.asJSON {
		return printJSON(cmd.OutOrStdout(), value)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), printable(fmt.Sprintf(format, args...)))
	return err
}

// printList prints items with --json, and otherwise a table of their rows.
func printList[T any](cmd *cobra.Command, asJSON bool, items []T, heading []any, row func(T) []any) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), append([]T{}, items...)) // never null
	}
	rows := [][]any{heading}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return printTable(cmd.OutOrStdout(), rows)
}

func printLines(w io.Writer, lines []string) error {
	for i, line := range lines {
		lines[i] = printable(line)
	}
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}
