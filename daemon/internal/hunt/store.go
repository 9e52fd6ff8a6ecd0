package hunt

import (
	"slices"
	"sync"
	"time"
)

const (
	firstStatus, wantedStatus, otherStatus = "Draft", "Ready", "Sent"
	wantedItem, otherItem                  = "lamp", "sofa"
)

// firstItems are those of the orders that a server starts with. The order with ID n has the nth.
var firstItems = []string{"kettle", "mirror", "carpet", "teapot", "ladder", "pillow", "basket"}

type order struct {
	ID     int    `json:"id"`
	Item   string `json:"item"`
	Status string `json:"status"`
}

func indexOf(orders []order, id int) int {
	return slices.IndexFunc(orders, func(o order) bool { return o.ID == id })
}

// A call is what a page asks of the server, whatever the transport.
type call struct {
	verb  string
	id    int
	value string // the status to change to, or the item to order
}

const verbList, verbChange, verbCreate, verbDelete = "list", "change", "create", "delete"

// store is the server's true state, with each state that it has been in.
type store struct {
	mu       sync.Mutex
	versions []version
	lastID   int
}

type version struct {
	since  time.Time
	orders []order
}

func newStore(size int) *store {
	var orders []order
	for i, item := range firstItems[:size] {
		orders = append(orders, order{ID: i + 1, Item: item, Status: firstStatus})
	}
	return &store{versions: []version{{orders: orders}}, lastID: size}
}

func (s *store) latest() []order { return s.at(time.Now()) }

func (s *store) at(moment time.Time) []order {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.versions) - 1
	for s.versions[last].since.After(moment) {
		last--
	}
	return s.versions[last].orders
}

func (s *store) newID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	return s.lastID
}

// apply carries out calls as one transaction, which takes effect at a moment that may be still to come.
func (s *store) apply(calls []call, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	orders := slices.Clone(s.versions[len(s.versions)-1].orders)
	for _, c := range calls {
		switch i := indexOf(orders, c.id); {
		case c.verb == verbCreate:
			orders = append(orders, order{ID: c.id, Item: c.value, Status: firstStatus})
		case c.verb == verbChange && i >= 0:
			orders[i].Status = c.value
		case c.verb == verbDelete && i >= 0:
			orders = slices.Delete(orders, i, i+1)
		}
	}
	s.versions = append(s.versions, version{since: at, orders: orders})
}
