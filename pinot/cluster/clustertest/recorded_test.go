package clustertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// stage is a fake that holds the tables of the recordings.
type stage struct {
	*Fake
	admin                    *Admin
	events, orders, accounts pinotapi.Table
}

func newStage(t *testing.T) *stage {
	s := &stage{Fake: Start(t)}
	s.admin = NewAdmin(t, s.ControllerURL)
	create := func(raw string, segments int, crc string) pinotapi.Table {
		name := s.admin.Create(Define(t, "cluster/events").Named(raw))
		for i := range segments {
			s.admin.Push(name, Relabel(t, Events(t, "some"), fmt.Sprintf("%s_%d", raw, i), crc))
		}
		return name
	}
	s.events, s.orders = create("events", 12, "2684437626"), create("orders", 3, "336933924")
	s.accounts = s.admin.Create(Define(t, "cluster/events").Named("accounts").Realtime())
	for range 3 {
		s.Consume(s.accounts, 0, Events(t, "some"))
	}
	return s
}

var describedArchive = regexp.MustCompile(`tar.gz of (\w+), \d+ rows, CRC (\d+)`)

// send makes the recorded call to the fake.
func (s *stage) send(t *testing.T, exchange Exchange) (*http.Response, []byte) {
	host := map[string]string{"controller": s.ControllerURL, "broker": s.BrokerURL, "server": s.servers[0].url}[exchange.Role]
	body, contentType := []byte(exchange.Request.JSON), "application/json"
	if exchange.Request.Binary != "" {
		archive := Archive("not an archive")
		if described := describedArchive.FindStringSubmatch(exchange.Request.Binary); described != nil {
			archive = Relabel(t, Events(t, "none"), described[1], described[2])
		}
		contentType, body = Form(t, archive)
	}
	path := strings.Replace(exchange.Request.Path, "Server_127.0.0.1_9004", s.servers[0].name, 1)
	if strings.Contains(path, "segmentReloadStatus") && !strings.HasSuffix(path, "nosuch") {
		job, err := s.admin.Client.Reload(t.Context(), s.events, "events_0")
		require.NoError(t, err)
		path = "/segments/segmentReloadStatus/" + job
	}
	request, err := http.NewRequest(exchange.Request.Method, host+path, bytes.NewReader(body))
	require.NoError(t, err)
	for key, value := range exchange.Request.Headers {
		request.Header.Set(key, value)
	}
	request.Header.Set("Content-Type", contentType)
	response, err := oneShot.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response, reply
}

func TestTheFakeAnswersAsTheRecordings(t *testing.T) {
	merge := func(t *testing.T, s *stage) func() {
		return s.admin.StartMerge(s.orders, []string{"orders_1", "orders_2"}, Relabel(t, Events(t, "merged"), "orders_merged", ""))
	}
	health := func(first, second Health) func(*testing.T, *stage) {
		return func(_ *testing.T, s *stage) { s.SetHealth(0, first); s.SetHealth(1, second) }
	}
	for names, prepare := range map[string]func(*testing.T, *stage){
		`brokers delete-unknown-segment delete-unknown-table download download-from-server download-typed-name download-unknown
		externalview idealstate instance instance-unknown lineage-none query-count query-count-zero query-error-bad-literal
		query-error-syntax query-error-unknown-column query-error-unknown-table query-list-all-pruned query-list-no-match
		query-list-page1 query-list-page2 query-list-past-end query-via-controller realtime-idealstate realtime-server-crc
		realtime-zkmetadata reload reload-status reload-status-unknown reload-unknown-segment schema-get schema-get-unknown
		segment-metadata segment-metadata-unknown segments-list segments-list-unknown server-crc server-crc-unknown table-get
		table-get-other-type table-get-unknown table-get-unknown-typed tasks-state-no-queue tasks-types-none zkmetadata-bulk
		upload-412-quoted upload-412-stale-crc upload-410-gone upload-bad-archive upload-unknown-table upload-wrong-table-type
		upload-refresh upload-412-repeat upload-same-crc segment-metadata-refreshed upload-if-match-creates upload-409-no-refresh
		delete upload-410-being-deleted delete-bad-retention`: nil,
		"lineage-in-progress": func(t *testing.T, s *stage) { merge(t, s) },
		"lineage-completed segments-list-visible segments-list-with-hidden": func(t *testing.T, s *stage) { merge(t, s)() },
		"externalview-server-down reload-status-server-down":                health(Healthy, Down),
		"reload-status-failed":   health(Stuck, Stuck),
		"query-error-no-replica": health(Down, Down),
		"segment-metadata-locked upload-409-locked": func(_ *testing.T, s *stage) {
			s.SetMetadata(s.orders, "orders_0", "segment.upload.start.time", "1798879990565")
		},
		"auth-broker-forbidden auth-broker-missing auth-controller-missing auth-delete-forbidden auth-upload-forbidden": func(_ *testing.T, s *stage) {
			s.Set(Settings{Authorization: "Basic YWRtaW46ZXhhbXBsZQ=="})
		},
		"query-list-clamped": func(t *testing.T, s *stage) {
			visits := s.admin.Create(Define(t, "cluster/events").Named("visits"))
			for i := range 12 {
				s.admin.Push(visits, Relabel(t, Events(t, "some"), fmt.Sprintf("visits_%d", i), ""))
			}
			s.Set(Settings{ClampLimit: 11})
		},
		"segment-metadata-uri download-uri-pushed": func(t *testing.T, s *stage) {
			origin := NewOrigin(t)
			origin.Serve(Relabel(t, Events(t, "some"), "orders_2", "1"), -1)
			s.admin.Delete(s.orders, "orders_2")
			s.admin.PushURI(s.orders, origin.URL)
		},
		"force-commit-disabled": func(t *testing.T, s *stage) {
			s.admin.Create(Define(t, "cluster/events").Named("profiles3948").Realtime().With("upsertConfig", `{"mode":"PARTIAL"}`))
		},
		"force-commit realtime-upload-refresh": func(t *testing.T, s *stage) {
			clicks := s.admin.Create(Define(t, "cluster/events").Named("clicks").Realtime())
			s.admin.Push(clicks, Relabel(t, Events(t, "some"), "clicks__0__0__20270102T0855Z", "3156691680"))
		},
	} {
		t.Run(strings.Fields(names)[0], func(t *testing.T) {
			s := newStage(t)
			if prepare != nil {
				prepare(t, s)
			}
			for _, name := range strings.Fields(names) {
				s.check(t, name)
			}
		})
	}
}

func (s *stage) check(t *testing.T, name string) {
	exchange := Recorded(t, name)
	response, body := s.send(t, exchange) //nolint:bodyclose // send has read and closed it.
	require.Equal(t, exchange.Response.Status, response.StatusCode, "%s: %s", name, body)
	require.Equal(t, exchange.Response.Headers["X-Pinot-Error-Code"], response.Header.Get("X-Pinot-Error-Code"), name)
	switch {
	case exchange.Response.Binary != "":
		Archive(body).read(t)
	case exchange.Response.JSON == nil:
		require.Empty(t, body, name)
	case name != "table-get" && name != "schema-get": // The fake returns these as it was given them.
		var recorded, faked any
		require.NoError(t, json.Unmarshal(exchange.Response.JSON, &recorded))
		require.NoError(t, json.Unmarshal(body, &faked))
		requireLike(t, name, recorded, faked)
	}
}

var (
	// varying matches the keys whose values depend on the run: server names and ids.
	varying = regexp.MustCompile(`^(Server_|[0-9a-f]{8}-)`)
	// exact matches the places where the fake must give the recorded value, not only its type.
	exact = regexp.MustCompile(`(errorCode|partialResult|Count|Failed|state|realtime\.status|Server_\S+|(OFFLINE|From|To)\[\]|rows\[\]\[0\])$`)
)

// requireLike demands that all which the fake says is in the recording too, with the same type.
func requireLike(t *testing.T, at string, recorded, faked any) {
	require.IsType(t, recorded, faked, at)
	switch faked := faked.(type) {
	case map[string]any:
		for key, value := range faked {
			counterpart, found := recorded.(map[string]any)[key]
			for other, candidate := range recorded.(map[string]any) {
				if !found && varying.MatchString(key) && varying.MatchString(other) {
					counterpart, found = candidate, true
				}
			}
			if found || !strings.HasPrefix(key, "events_") { // One recording was made after some segments were deleted.
				require.True(t, found, "%s: Pinot sends no %s", at, key)
				requireLike(t, at+"."+key, counterpart, value)
			}
		}
	case []any:
		if !strings.HasSuffix(at, "exceptions") || len(faked) == 0 { // Pinot repeats an exception for each server.
			require.Len(t, faked, len(recorded.([]any)), at)
		}
		for i, value := range faked {
			index := "[]"
			if strings.HasSuffix(at, "rows[]") {
				index = fmt.Sprintf("[%d]", i)
			}
			requireLike(t, at+index, recorded.([]any)[i], value)
		}
	default:
		if exact.MatchString(at) {
			require.Equal(t, recorded, faked, at)
		}
	}
}
