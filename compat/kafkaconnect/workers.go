package kafkaconnect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/quorlog/quorlog/bench/cluster"
)

const workerCount = 2

// workers is a Connect cluster. It holds the live workers by their REST addresses, which are also their ids.
type workers struct {
	*stage
	live map[string]*cluster.Server
}

func startWorkers(s *stage, brokers []string) (*workers, error) {
	addresses, err := cluster.FreeAddresses(workerCount)
	if err != nil {
		return nil, err
	}
	w := &workers{s, map[string]*cluster.Server{}}
	for i, address := range addresses {
		w.live[address], err = s.startJava(fmt.Sprint("worker-", i+1), "org.apache.kafka.connect.cli.ConnectDistributed",
			"bootstrap.servers="+strings.Join(brokers, ","), "listeners=http://"+address, "group.id=connect",
			"config.storage.topic=connect-configs", "offset.storage.topic=connect-offsets", "status.storage.topic=connect-status",
			"key.converter=org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable=false",
			"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
			"exactly.once.source.support=enabled", "plugin.discovery=service_load",
			// By default a dead worker's tasks wait five minutes for it to come back.
			"scheduled.rebalance.max.delay.ms=0")
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

// call sends a request to any live worker, and decodes the answer.
func (w *workers) call(ctx context.Context, method, path string, body, answer any) error {
	var address string
	for address = range w.live {
	}
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return json.Unmarshal(text, answer)
}

// add creates a connector with one task, and waits until that runs.
func (w *workers) add(ctx context.Context, name string, config map[string]string) error {
	err := w.await(ctx, "a worker to take the connector "+name, func(ctx context.Context) error {
		return w.call(ctx, http.MethodPut, "/connectors/"+name+"/config", config, new(any))
	})
	if err == nil {
		_, err = w.owner(ctx, name)
	}
	return err
}

// owner waits until a live worker runs a connector's task, and returns its id.
func (w *workers) owner(ctx context.Context, connector string) (id string, _ error) {
	err := w.await(ctx, "the task of "+connector, func(ctx context.Context) error {
		var status struct {
			Tasks []struct {
				State, Trace string
				Worker       string `json:"worker_id"`
			}
		}
		if err := w.call(ctx, http.MethodGet, "/connectors/"+connector+"/status", nil, &status); err != nil {
			return err
		}
		if len(status.Tasks) != 1 || status.Tasks[0].State != "RUNNING" || w.live[status.Tasks[0].Worker] == nil {
			return fmt.Errorf("the tasks are %+v", status.Tasks)
		}
		id = status.Tasks[0].Worker
		return nil
	})
	return id, err
}

// killOwner kills the worker that runs a connector's task, and waits until the other does.
func (w *workers) killOwner(ctx context.Context, connector string) error {
	id, err := w.owner(ctx, connector)
	if err != nil {
		return err
	}
	w.live[id].Stop(os.Kill)
	delete(w.live, id)
	_, err = w.owner(ctx, connector)
	return err
}
