package kubeling

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Error is an error that the server returned.
type Error struct {
	// Name is the class of the error in kubeling's library, such as "WaitTimeoutError".
	Name    string
	Message string
}

func (e *Error) Error() string { return e.Message }

var errServerExited = errors.New("`kubeling serve --stdio` has exited")

type response struct {
	ID     int             `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
		Data    struct {
			Name string `json:"name"`
		} `json:"data"`
	} `json:"error"`
}

// connection is a JSON-RPC client that any number of goroutines may use.
type connection struct {
	writeMutex sync.Mutex
	writer     io.Writer

	mutex   sync.Mutex
	lastID  int
	pending map[int]chan response

	// closed is closed after closeError is set.
	closed     chan struct{}
	closeError error
}

func newConnection(reader io.Reader, writer io.Writer) *connection {
	c := &connection{writer: writer, pending: map[int]chan response{}, closed: make(chan struct{})}
	go func() {
		c.closeError = c.readResponses(reader)
		close(c.closed)
	}()
	return c
}

func (c *connection) readResponses(reader io.Reader) error {
	decoder := json.NewDecoder(reader)
	for {
		var message response
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return errServerExited
		} else if err != nil {
			return fmt.Errorf("the output of `kubeling serve --stdio` is not JSON-RPC: %w", err)
		}
		// An error without an ID means that the server could not read a request.
		if message.ID == 0 && message.Error != nil {
			return errors.New(message.Error.Message)
		}
		c.mutex.Lock()
		receiver, isPending := c.pending[message.ID]
		delete(c.pending, message.ID)
		c.mutex.Unlock()
		if isPending {
			receiver <- message
		}
	}
}

// call sends a request, and decodes its result into result unless that is nil.
func (c *connection) call(method string, params Options, result any) error {
	receiver := make(chan response, 1)
	c.mutex.Lock()
	c.lastID++
	id := c.lastID
	c.pending[id] = receiver
	c.mutex.Unlock()

	line, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "method": method, "params": toJSONValue(params)})
	if err != nil {
		return fmt.Errorf("cannot encode the params of %s: %w", method, err)
	}
	c.writeMutex.Lock()
	// A write fails only if the server has exited, which closes c.closed.
	_, _ = c.writer.Write(append(line, '\n'))
	c.writeMutex.Unlock()

	var message response
	select {
	case message = <-receiver:
	case <-c.closed:
		if len(receiver) == 0 {
			return c.closeError
		}
		message = <-receiver
	}
	if message.Error != nil {
		return &Error{Name: message.Error.Data.Name, Message: message.Error.Message}
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(message.Result, result)
}
