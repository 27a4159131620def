package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
)

func TestTransactionsAreReadBackAndALostOneIsNoticed(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(transactedPartitions, "topic"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	all, err := startTransactors(t.Context(), broker.ListenAddrs(), "topic", transactionShape{producers: 2, partitions: 3})
	defer all.close()
	if err == nil {
		err = all.verify(t.Context(), broker.ListenAddrs(), "topic")
	}
	if err != nil {
		t.Fatal(err)
	}
	if all[1].acknowledged++; all.verify(t.Context(), broker.ListenAddrs(), "topic") == nil {
		t.Error("a transaction that is not there went unnoticed")
	}
}
