package proxy

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
)

// link carries HTTP exchanges between a client and one server. Responses flow
// in a goroutine of their own, so that either side may speak or leave at any
// moment, as on a direct connection.
type link struct {
	proxy          *Proxy
	client, server *stream
	// asked holds the method of the request that awaits its response.
	asked chan string
	// answered gets a value after each response, and is closed after the last.
	answered chan outcome
	// over is set by whoever ends the link first.
	over atomic.Bool
}

type outcome int

const (
	ended outcome = iota
	keptAlive
	switched // to another protocol, such as WebSocket
)

func (p *Proxy) newLink(client, server *stream) *link {
	l := &link{proxy: p, client: client, server: server, asked: make(chan string, 1), answered: make(chan outcome, 1)}
	go l.passResponses()
	return l
}

// carry sends one request, and reports whether another follows on this connection.
func (l *link) carry(req *request) bool {
	l.asked <- req.method
	_, err := io.WriteString(l.server, req.head())
	if err == nil {
		err = passBody(l.server, l.client, req.body)
	}
	if err == nil {
		// Waiting on the client here shows at once if it leaves.
		_, err = l.client.in.Peek(1)
	}
	if err != nil {
		l.proxy.passEnd(l.server, err)
		l.wait()
		return false
	}
	result := <-l.answered
	if result == switched {
		l.proxy.copyOneWay(l.server, l.client)
		l.wait()
	}
	return result == keptAlive
}

func (l *link) wait() {
	for range l.answered {
		continue
	}
}

// close lets go of the server, and reports whether the client's connection is still open.
func (l *link) close() bool {
	stillOpen := !l.over.Swap(true)
	_ = l.server.Close()
	l.wait()
	return stillOpen
}

func (l *link) passResponses() {
	defer close(l.answered)
	for {
		switch l.passResponse() {
		case keptAlive:
			l.answered <- keptAlive
		case switched:
			l.answered <- switched
			l.proxy.copyOneWay(l.client, l.server)
			return
		case ended:
			if !l.over.Swap(true) {
				l.client.finish(l.proxy.timeouts.closing)
			}
			return
		}
	}
}

func (l *link) passResponse() outcome {
	if _, err := l.server.in.Peek(1); err != nil {
		return ended
	}
	var method string
	select {
	case method = <-l.asked:
	default:
		return ended // An idle server speaks only to say that it is leaving.
	}
	for {
		res, err := readResponse(l.server.in, method)
		if err != nil {
			answerFailure(l.client, fmt.Errorf("cannot read the server's response: %w", err))
			return ended
		}
		if _, err := io.WriteString(l.client, res.head); err != nil {
			return ended
		}
		switch {
		case res.status == http.StatusSwitchingProtocols, method == http.MethodConnect && res.status/100 == 2:
			return switched
		case res.status/100 == 1:
			continue
		case passBody(l.client, l.server, res.body) != nil, res.last, res.body == untilClose:
			return ended
		}
		return keptAlive
	}
}
