package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	maxHeadBytes = 64 << 10
	maxHeadLines = 512
)

// These errors quote nothing, since a message may hold a secret.
var (
	errHeadTooLarge = errors.New("the HTTP headers exceed 64 KiB or 512 lines")
	errMalformed    = errors.New("the message is not well-formed HTTP/1.1")
)

// readHead returns the lines of a message up to the empty one, without their ends.
func readHead(in *bufio.Reader) ([]string, error) {
	var lines []string
	var line []byte
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		if size += len(part); size > maxHeadBytes || len(lines) > maxHeadLines {
			return nil, errHeadTooLarge
		}
		line = append(line, part...)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return nil, err
		}
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
		if len(line) > 0 {
			lines = append(lines, string(line))
		} else if len(lines) > 0 {
			return lines, nil
		}
		line = line[:0]
	}
}

func joinHead(lines []string) string { return strings.Join(lines, "\r\n") + "\r\n\r\n" }

func headReader(lines []string) *bufio.Reader {
	return bufio.NewReaderSize(strings.NewReader(joinHead(lines)), 512)
}

// field is one header. Its value keeps the space around it.
type field struct{ name, value string }

func parseField(line string) (field, bool) {
	name, value, found := strings.Cut(line, ":")
	return field{name, value}, found && httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}

// request is a request's head. net/http says what it means, but its fields are
// kept as they came, so that the server gets their order and spelling.
type request struct {
	method, target, version string
	url                     *url.URL
	fields                  []field
	body                    framing
}

// readRequest refuses whatever a server might frame differently from us: the
// bytes that we take for a head, and put a secret into, must be one to it too.
func readRequest(in *bufio.Reader) (*request, error) {
	lines, err := readHead(in)
	if err != nil {
		return nil, err
	}
	parsed, err := http.ReadRequest(headReader(lines))
	if err != nil || parsed.ProtoMajor != 1 {
		return nil, errMalformed
	}
	req := &request{
		method: parsed.Method, target: parsed.RequestURI, version: parsed.Proto,
		url: parsed.URL, body: framing(parsed.ContentLength),
	}
	for _, line := range lines[1:] {
		f, valid := parseField(line)
		if !valid {
			return nil, errMalformed
		}
		req.fields = append(req.fields, f)
	}
	if req.index("Transfer-Encoding") >= 0 {
		if len(parsed.TransferEncoding) == 0 || req.index("Content-Length") >= 0 {
			return nil, errMalformed
		}
		req.body = chunked
	}
	return req, nil
}

func (r *request) index(name string) int {
	return slices.IndexFunc(r.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func (r *request) get(name string) string {
	if i := r.index(name); i >= 0 {
		return strings.Trim(r.fields[i].value, " \t")
	}
	return ""
}

func (r *request) remove(name string) {
	r.fields = slices.DeleteFunc(r.fields, func(f field) bool { return strings.EqualFold(f.name, name) })
}

func (r *request) set(name, value string) {
	r.remove(name)
	r.fields = slices.Insert(r.fields, 0, field{name, " " + value})
}

func (r *request) head() string {
	lines := []string{r.method + " " + r.target + " " + r.version}
	for _, f := range r.fields {
		lines = append(lines, f.name+":"+f.value)
	}
	return joinHead(lines)
}

// response is a response's head.
type response struct {
	head   string
	status int
	body   framing
	last   bool // the server ends the connection after it
}

func readResponse(in *bufio.Reader, method string) (response, error) {
	lines, err := readHead(in)
	if err != nil {
		return response{}, err
	}
	parsed, err := http.ReadResponse(headReader(lines), &http.Request{Method: method})
	if err != nil {
		return response{}, errMalformed
	}
	defer parsed.Body.Close()
	res := response{head: joinHead(lines), status: parsed.StatusCode, last: parsed.Close}
	switch {
	case parsed.Body == http.NoBody:
	case len(parsed.TransferEncoding) > 0:
		res.body = chunked
	case parsed.ContentLength < 0:
		res.body = untilClose
	default:
		res.body = framing(parsed.ContentLength)
	}
	return res, nil
}
