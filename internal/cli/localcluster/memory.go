//go:build unix

package localcluster

import (
	"fmt"
	"os"
	"strings"
)

// PeakResidentBytes returns the most memory that a running node has had at once. It needs Linux.
func (c *Cluster) PeakResidentBytes(id int) (bytes int64, _ error) {
	err := c.each([]int{id}, func(_ int, p *Process) error {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
		if err == nil {
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			_, err = fmt.Sscan(peak, &bytes)
		}
		return err
	})
	return bytes << 10, err
}
