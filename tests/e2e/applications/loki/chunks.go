// Stores or fetches chunks through gomemcache, with the two calls that Loki makes: Set, and GetMulti in batches.
// It prints how many it stored or found, and each error.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/bradfitz/gomemcache/memcache"
)

var (
	address     = flag.String("addresses", "", "of the server")
	timeout     = flag.Duration("timeout", 0, "of the client")
	count       = flag.Int("count", 0, "of chunks")
	chunkSize   = flag.Int("chunk_size", 0, "in bytes")
	batchSize   = flag.Int("batch_size", 0, "keys in a fetch")
	parallelism = flag.Int("parallelism", 0, "fetches at once")
)

func chunk(key string) []byte {
	return bytes.Repeat([]byte(key), *chunkSize/len(key))
}

func store(client *memcache.Client, keys []string) (stored int64) {
	for _, key := range keys {
		if err := client.Set(&memcache.Item{Key: key, Value: chunk(key)}); err != nil {
			fmt.Println(err)
		} else {
			stored++
		}
	}
	return stored
}

func fetch(client *memcache.Client, keys []string) (found int64) {
	var batches sync.WaitGroup
	running := make(chan bool, *parallelism)
	for len(keys) > 0 {
		batch := keys
		if len(batch) > *batchSize {
			batch = batch[:*batchSize]
		}
		keys = keys[len(batch):]
		running <- true
		batches.Add(1)
		go func() {
			defer func() { <-running; batches.Done() }()
			items, err := client.GetMulti(batch)
			if err != nil { // Loki then takes the whole batch for missing
				fmt.Println(err)
				return
			}
			for key, item := range items {
				if !bytes.Equal(item.Value, chunk(key)) {
					panic("wrong bytes under " + key)
				}
			}
			atomic.AddInt64(&found, int64(len(items)))
		}()
	}
	batches.Wait()
	return found
}

func main() {
	flag.Parse()
	client := memcache.New(*address)
	client.Timeout = *timeout
	keys := make([]string, *count)
	for i := range keys {
		keys[i] = fmt.Sprintf("chunk:%d", i)
	}
	if flag.Arg(0) == "store" {
		fmt.Println(store(client, keys))
	} else {
		fmt.Println(fetch(client, keys))
	}
}
