package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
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
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			b = fmt.Appendf(b, `\x%02x`, text[0])
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\r':
			b = append(b, `\r`...)
		case r != '\t' && unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
	return b
}

func printable(text string) string { return string(appendPrintable(nil, []byte(text))) }

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// printJSON prints a value on one line.
func printJSON(w io.Writer, value any) error {
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = w.Write(append(appendPrintable(nil, encoded), '\n'))
	}
	return err
}

func printTable(w io.Writer, rows [][]any) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable(fmt.Sprint(cell))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// counted returns "1 record" or "2 records".
func counted[N int | int16 | int32 | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
