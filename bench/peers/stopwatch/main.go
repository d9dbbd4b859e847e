// Times requests through proxies, less the time that the API server took for each. It is both the
// client and a TCP relay between the proxies and the server, so one clock sees both ends.
//
// It prints the relay's port, reads one Job from standard input, and prints for each route the
// microseconds of each request.
package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

type Job struct {
	Routes map[string]struct{ URL, Token string }
	Method string
	Paths  []string // ROUTE in a path stands for the route's name.
	Count  int
	Whole  bool // Leave the server's time in: a proxy may ask it more than once.
}

// When a connection first carried a request's bytes, and last a reply's, during one request.
type visit struct{ asked, answered time.Time }

var (
	lock   sync.Mutex
	visits = map[net.Conn]*visit{}
)

func pump(link, from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 1<<16)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		lock.Lock()
		if seen := visits[link]; seen == nil && from == link {
			visits[link] = &visit{asked: time.Now()}
		} else if seen != nil && from != link {
			seen.answered = time.Now()
		}
		lock.Unlock()
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func relay(listener net.Listener, address string) {
	for {
		client := must(listener.Accept())
		server := must(net.Dial("tcp", address))
		go pump(client, client, server)
		go pump(client, server, client)
	}
}

// False if another request, such as a Lease's renewal, went through the relay meanwhile.
func overhead(client *http.Client, request *http.Request, whole bool) (time.Duration, bool) {
	lock.Lock()
	clear(visits)
	lock.Unlock()
	began := time.Now()
	reply := must(client.Do(request))
	body := must(io.ReadAll(reply.Body))
	took := time.Since(began)
	reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", request.URL, body)
	}
	if whole {
		return took, true
	}
	lock.Lock()
	defer lock.Unlock()
	answered := 0
	for _, seen := range visits {
		if !seen.answered.IsZero() {
			took -= seen.answered.Sub(seen.asked)
			answered++
		}
	}
	return took, answered == 1
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go relay(listener, os.Args[1])
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	// Every peer is the benchmark's own, on loopback.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	serial := 0
	for input := json.NewDecoder(os.Stdin); ; {
		var job Job
		if input.Decode(&job) != nil {
			return
		}
		results := map[string][]int64{}
		for range job.Count {
			for name, route := range job.Routes {
				serial++
				var body io.Reader
				if job.Method == http.MethodPatch {
					body = strings.NewReader(fmt.Sprintf(`{"metadata":{"annotations":{"serial":"%d"}}}`, serial))
				}
				path := strings.ReplaceAll(job.Paths[serial%len(job.Paths)], "ROUTE", name)
				request := must(http.NewRequest(job.Method, route.URL+path, body))
				request.Header.Set("Content-Type", "application/merge-patch+json")
				if route.Token != "" {
					request.Header.Set("Authorization", "Bearer "+route.Token)
				}
				if took, alone := overhead(client, request, job.Whole); alone {
					results[name] = append(results[name], took.Microseconds())
				}
			}
		}
		fmt.Printf("%s\n", must(json.Marshal(results)))
	}
}
