package daemon

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path"
	"strings"
	"time"
)

// admit checks the user, whom these routes take from the query.
func admit(w http.ResponseWriter, r *http.Request) bool {
	name := cmp.Or(r.URL.Query().Get("username"), User)
	if name != User {
		Refuse(w, http.StatusUnauthorized, fmt.Sprintf("error looking up user '%s'", name))
	}
	return name == User
}

func (d *Daemon) download(w http.ResponseWriter, r *http.Request) {
	if !admit(w, r) {
		return
	}
	name := d.resolve(r.URL.Query().Get("path"))
	file, err := os.Open(name)
	if err != nil {
		Refuse(w, http.StatusNotFound, fmt.Sprintf("path '%s' does not exist", name))
		return
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.IsDir() {
		Refuse(w, http.StatusBadRequest, fmt.Sprintf("path '%s' is a directory", name))
		return
	}
	if r.Header.Get("Range") != "" || !strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		http.ServeContent(w, r, name, time.Time{}, file)
		return
	}
	w.Header().Set("Content-Encoding", "gzip")
	packed := gzip.NewWriter(w)
	defer packed.Close()
	_, _ = io.Copy(packed, file)
}

type written struct {
	Name string `json:"name"`
	Path string `json:"path"`
	Type string `json:"type"`
}

func (d *Daemon) upload(w http.ResponseWriter, r *http.Request) {
	if !admit(w, r) {
		return
	}
	var files []written
	err := eachFile(r, func(name string, content io.Reader) error {
		name = d.resolve(cmp.Or(r.URL.Query().Get("path"), name))
		files = append(files, written{path.Base(name), name, "file"})
		return store(name, content)
	})
	if err != nil {
		Refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_ = json.NewEncoder(w).Encode(files)
}

func eachFile(r *http.Request, visit func(name string, content io.Reader) error) (err error) {
	if r.Header.Get("Content-Encoding") == "gzip" {
		if r.Body, err = gzip.NewReader(r.Body); err != nil {
			return err
		}
	}
	if r.Header.Get("Content-Type") == "application/octet-stream" {
		return visit("", r.Body)
	}
	parts, err := r.MultipartReader()
	for err == nil {
		part, failure := parts.NextPart()
		if errors.Is(failure, io.EOF) {
			return nil
		} else if failure != nil {
			return failure
		}
		// FileName would drop the folders.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		err = visit(disposition["filename"], part)
	}
	return err
}

// store is not atomic: a broken upload leaves a part of the file.
func store(name string, content io.Reader) error {
	if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
