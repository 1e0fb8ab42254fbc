package daemon

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

const streamType = "application/connect+json"

type empty struct{}

type rpcError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func failf(code, format string, args ...any) *rpcError {
	return &rpcError{code, fmt.Sprintf(format, args...)}
}

func (e *rpcError) status() int {
	switch e.Code {
	case "invalid_argument":
		return http.StatusBadRequest
	case "unauthenticated":
		return http.StatusUnauthorized
	case "not_found":
		return http.StatusNotFound
	case "already_exists":
		return http.StatusConflict
	case "unimplemented":
		return http.StatusNotImplemented
	default:
		return http.StatusInternalServerError
	}
}

func checkUser(r *http.Request) *rpcError {
	if name, _, given := r.BasicAuth(); given && name != User {
		return failf("unauthenticated", "invalid username: '%s'", name)
	}
	return nil
}

func unary[In, Out any](method func(In) (Out, *rpcError)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") != "application/json" {
			w.WriteHeader(http.StatusUnsupportedMediaType)
			return
		}
		var in In
		var out Out
		failure := checkUser(r)
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			failure = failf("invalid_argument", "%v", err)
		}
		if failure == nil {
			out, failure = method(in)
		}
		if failure != nil {
			Reply(w, failure.status(), failure)
			return
		}
		Reply(w, http.StatusOK, out)
	}
}

// stream is one streaming call.
type stream struct {
	w http.ResponseWriter
	r *http.Request
}

func streaming[In any](method func(stream, In) *rpcError) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Type") != streamType {
			w.WriteHeader(http.StatusUnsupportedMediaType)
			return
		}
		w.Header().Set("Content-Type", streamType)
		s := stream{w, r}
		failure := checkUser(r)
		in, err := receive[In](s)
		if err != nil {
			failure = failf("invalid_argument", "%v", err)
		}
		if failure == nil {
			failure = method(s, in)
		}
		_ = send(s, 2, struct {
			Error *rpcError `json:"error,omitempty"`
		}{failure})
	}
}

func receive[Message any](s stream) (message Message, err error) {
	var envelope [5]byte
	if _, err := io.ReadFull(s.r.Body, envelope[:]); err != nil {
		return message, err
	}
	body, err := io.ReadAll(io.LimitReader(s.r.Body, int64(binary.BigEndian.Uint32(envelope[1:]))))
	if err != nil {
		return message, err
	}
	return message, json.Unmarshal(body, &message)
}

func send[Message any](s stream, flag byte, message Message) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if _, err := s.w.Write(append(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(body))), body...)); err != nil {
		return err
	}
	return http.NewResponseController(s.w).Flush()
}
