package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
	"github.com/segpurge/segpurge/table"
)

// The keys that a purge adds to a segment's custom map, where they outlive Redis.
const (
	// writesKey holds the last few writes, each as task@nonce@newCRC, with spaces between.
	writesKey = "segpurge.v1.writes"
	// originKey holds the download URL from before a purge, which Pinot forgets.
	originKey = "segpurge.v1.origin"

	rememberedWrites = 8
	nonceLength      = 10
	detailVersion    = 1
)

// unitDetail goes from a listing to Purge.
type unitDetail struct {
	Version int `json:"version"`
	// BrokerRows is how many rows the broker selected.
	BrokerRows int64 `json:"brokerRows"`
}

// write is one upload, as Outcome.Detail holds it.
type write struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	// URLs are where the segment's earlier files lay.
	URLs    []string `json:"urls,omitempty"`
	Servers []string `json:"servers"`
	// NewURL is known once the upload has landed.
	NewURL string `json:"newUrl,omitempty"`

	custom map[string]string
}

func newWrite(t pinotapi.Table, s *snapshot, job table.Job, newCRC string) write {
	old := s.segments[job.Unit]
	token := url.QueryEscape(job.Work[0].Request.ID) + "@" + rand.Text()[:nonceLength] + "@" + newCRC
	w := write{Version: detailVersion, Token: token, Servers: s.servers(job.Unit)}
	history := append(strings.Fields(old.Custom[writesKey]), w.Token)
	w.custom = map[string]string{writesKey: strings.Join(history[max(0, len(history)-rememberedWrites):], " ")}
	location, origin := location(old.URL), old.Custom[originKey]
	if origin != "" {
		w.URLs = append(w.URLs, origin)
	}
	if location != "" && location != origin && !onController(t, job.Unit, location) {
		w.URLs = append(w.URLs, location)
		if origin == "" || !strings.HasSuffix(location, "/"+t.Raw+"/"+url.QueryEscape(job.Unit)) {
			w.custom[originKey] = location
		}
	}
	return w
}

func readWrite(outcome table.Outcome) (write, error) {
	var w write
	if err := json.Unmarshal(outcome.Detail, &w); err != nil || w.Version != detailVersion {
		return write{}, fmt.Errorf("the record of the write to %s is not in version %d of its format", outcome.Unit, detailVersion)
	}
	return w, nil
}

// landed needs the token, since another task, or another attempt of this one, can write the very same file.
func (w write) landed(outcome table.Outcome, now pinotapi.Segment) bool {
	return now.CRC != outcome.OldVersion && slices.Contains(strings.Fields(now.Custom[writesKey]), w.Token)
}

// complete adds the files that the upload did not overwrite.
func (w write) complete(t pinotapi.Table, outcome table.Outcome, now pinotapi.Segment) table.Outcome {
	w.NewURL = location(now.URL)
	outcome.Detail, _ = json.Marshal(w)
	for _, old := range w.URLs {
		if old != w.NewURL && !onController(t, outcome.Unit, old) {
			outcome.Remaining = append(outcome.Remaining, oldFile(old))
		}
	}
	return outcome
}

func oldFile(location string) table.Copy {
	return table.Copy{Kind: "file at an old download URL", Location: location, Goes: "When its owner deletes it. Pinot has forgotten it."}
}

// location is a download URL without the parts that can hold a secret.
func location(downloadURL string) string {
	parsed, err := url.Parse(downloadURL)
	if err != nil {
		return "a download URL that cannot be parsed"
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}

// onController reports whether a URL is the controllers' own route to their data folder, under any of their names.
func onController(t pinotapi.Table, segment, location string) bool {
	parsed, err := url.Parse(location)
	return err == nil && strings.HasPrefix(parsed.Scheme, "http") && parsed.EscapedPath() == "/segments/"+t.Raw+"/"+url.QueryEscape(segment)
}
