package registries

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parallel-cc/parallel-cc/core/hostfs/symlinks"
)

// mavenSettings is all of a settings.xml that goes into a sandbox. Servers, proxies
// and properties are left out, as they hold passwords.
type mavenSettings struct {
	XMLName        xml.Name       `xml:"settings"`
	PluginGroups   []string       `xml:"pluginGroups>pluginGroup"`
	Mirrors        []mavenMirror  `xml:"mirrors>mirror"`
	Profiles       []mavenProfile `xml:"profiles>profile"`
	ActiveProfiles []string       `xml:"activeProfiles>activeProfile"`
}

type mavenMirror struct {
	ID       string `xml:"id"`
	MirrorOf string `xml:"mirrorOf"`
	URL      string `xml:"url"`
	Blocked  bool   `xml:"blocked,omitempty"`
}

// mavenProfile also reads the POM that all projects inherit from.
type mavenProfile struct {
	ID                 string            `xml:"id,omitempty"`
	ActiveByDefault    bool              `xml:"activation>activeByDefault"`
	Repositories       []mavenRepository `xml:"repositories>repository"`
	PluginRepositories []mavenRepository `xml:"pluginRepositories>pluginRepository"`
}

type mavenRepository struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled        string `xml:"enabled,omitempty"`
	UpdatePolicy   string `xml:"updatePolicy,omitempty"`
	ChecksumPolicy string `xml:"checksumPolicy,omitempty"`
}

func mavenTool() tool {
	return tool{programs: []string{"mvn"}, heeds: func(name string) bool { return name == "MAVEN_HOME" }, ask: askMaven, check: "mvn --version"}
}

// askMaven reads Maven's files. Maven itself prints its settings only through a plugin, which it would have to download.
func askMaven(ctx context.Context, h host, mvn string) (answer, error) {
	home, builtIn, err := findMaven(ctx, h, mvn)
	if err != nil {
		return answer{}, err
	}
	a := answer{Files: []string{filepath.Join(h.Home, ".m2", "settings.xml"), filepath.Join(home, "conf", "settings.xml")}}
	var s mavenSettings
	for _, file := range a.Files {
		// Each adds to the lists, so the user's entries come first, as they do for Maven.
		if text := h.read(file); text != "" && decodeXML(text, &s) != nil {
			return answer{}, fmt.Errorf("%s is not a valid settings file", file)
		}
	}
	// Maven brings its own mirror that blocks plain HTTP.
	s.Mirrors = slices.DeleteFunc(s.Mirrors, func(m mavenMirror) bool { return m.Blocked && m.MirrorOf == "external:http:*" })
	for i, mirror := range s.Mirrors {
		s.Mirrors[i].URL = a.mavenAddress(h, mirror.URL, !mirror.Blocked)
	}
	for _, profile := range s.Profiles {
		for _, list := range [][]mavenRepository{profile.Repositories, profile.PluginRepositories} {
			for i, repository := range list {
				list[i].URL = a.mavenAddress(h, repository.URL, !s.mirrors(repository.ID))
			}
		}
	}
	for _, repository := range builtIn {
		a.noteDefaults(a.mavenAddress(h, repository.URL, !s.mirrors(repository.ID)))
	}
	if len(s.Mirrors)+len(s.Profiles)+len(s.PluginGroups) == 0 {
		return a, nil
	}
	text, err := xml.MarshalIndent(s, "", "  ")
	a.write(".m2/settings.xml", string(text)+"\n")
	return a, err
}

// mavenAddress returns a repository's address without credentials, and allows it if it is used.
func (a *answer) mavenAddress(h host, address string, used bool) string {
	address = strings.TrimSpace(address)
	for _, reference := range strings.Split(address, "${env.")[1:] {
		name, _, _ := strings.Cut(reference, "}")
		a.Variables = append(a.Variables, name)
		address = strings.ReplaceAll(address, "${env."+name+"}", h.getenv(name))
	}
	switch {
	case strings.HasPrefix(address, "file:"):
		return address
	case used:
		return a.allow(address)
	default:
		return new(answer).allow(address)
	}
}

// mirrors reports whether a mirror takes the place of the repository with that ID.
func (s mavenSettings) mirrors(id string) bool {
	return slices.ContainsFunc(s.Mirrors, func(m mavenMirror) bool {
		patterns := strings.FieldsFunc(m.MirrorOf, func(r rune) bool { return r == ',' || r <= ' ' })
		return !slices.Contains(patterns, "!"+id) &&
			slices.ContainsFunc(patterns, func(p string) bool { return p == id || p == "*" || p == "external:*" })
	})
}

// findMaven returns Maven's folder and its built-in repositories. It starts Maven, which is slow, only behind a shim.
func findMaven(ctx context.Context, h host, mvn string) (home string, builtIn []mavenRepository, err error) {
	home = filepath.Dir(filepath.Dir(symlinks.Follow(mvn).Path))
	if builtIn = builtInRepositories(home); builtIn != nil {
		return home, builtIn, nil
	}
	out, err := h.output(ctx, nil, mvn, "--batch-mode", "--version")
	if err != nil {
		return "", nil, err
	}
	_, rest, _ := strings.Cut(string(out), "Maven home: ")
	home, _, _ = strings.Cut(rest, "\n")
	if home = strings.TrimSpace(home); !filepath.IsAbs(home) {
		return "", nil, errors.New("it does not say where it is installed")
	}
	return home, builtInRepositories(home), nil
}

// builtInRepositories reads the POM that all projects inherit from, in Maven's own library.
func builtInRepositories(home string) []mavenRepository {
	jars, _ := filepath.Glob(filepath.Join(home, "lib", "maven-model-builder*.jar"))
	if len(jars) == 0 {
		return nil
	}
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		return nil
	}
	defer jar.Close()
	text, _ := fs.ReadFile(jar, "org/apache/maven/model/pom-4.0.0.xml")
	var pom mavenProfile
	_ = decodeXML(string(text), &pom)
	return append(pom.Repositories, pom.PluginRepositories...)
}

// decodeXML takes any encoding for UTF-8, which agrees with the usual ones on addresses and IDs.
func decodeXML[T mavenSettings | mavenProfile](text string, into *T) error {
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder.Decode(into)
}
