// Sends writes as fast as the API server takes them, and prints the seconds that it took.
//
// Standard input is a list of chains. The writes of a chain go in order, and $UID in a body stands
// for the UID that the first of them was answered with.
package main

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

type Write struct{ Method, Path, Body string }

var (
	server  = flag.String("server", "", "the benchmark's own, on loopback")
	workers = flag.Int("workers", 16, "chains at once")
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func send(client *http.Client, chain []Write) {
	var first struct{ Metadata struct{ UID string } }
	for index, write := range chain {
		body := strings.ReplaceAll(write.Body, "$UID", first.Metadata.UID)
		request, err := http.NewRequest(write.Method, *server+write.Path, strings.NewReader(body))
		check(err)
		request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
		if write.Method == http.MethodPatch {
			request.Header.Set("Content-Type", "application/merge-patch+json")
		}
		reply, err := client.Do(request)
		check(err)
		answer, err := io.ReadAll(reply.Body)
		check(err)
		reply.Body.Close()
		if reply.StatusCode >= 300 {
			log.Fatalf("%s: %s", write.Path, answer)
		}
		if index == 0 && write.Method == http.MethodPost {
			check(json.Unmarshal(answer, &first))
		}
	}
}

func main() {
	flag.Parse()
	var chains [][]Write
	check(json.NewDecoder(os.Stdin).Decode(&chains))
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true},
		MaxIdleConnsPerHost: *workers,
	}}
	queue := make(chan []Write)
	var group sync.WaitGroup
	began := time.Now()
	for range *workers {
		group.Go(func() {
			for chain := range queue {
				send(client, chain)
			}
		})
	}
	for _, chain := range chains {
		queue <- chain
	}
	close(queue)
	group.Wait()
	fmt.Println(time.Since(began).Seconds())
}
