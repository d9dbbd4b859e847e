// A current etcd. Streaming lists need watch progress requests, which the distributions' etcd
// is too old to answer correctly.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() {
	etcdmain.Main(os.Args)
}
