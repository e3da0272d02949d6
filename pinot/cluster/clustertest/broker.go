package clustertest

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segpurge/segpurge/pinot/cluster/pinotapi"
)

const defaultLimit = 10

var statement = regexp.MustCompile(`(?s)^((?:SET \w+=\w+; )*)SELECT (.+?) FROM (\S+)(?: WHERE (.+?))?` +
	`(?: GROUP BY "\$segmentName")?(?: ORDER BY ("\$\w+"))?(?: LIMIT (\d+))?$`)

// selection is the few shapes of query that the fake answers.
type selection struct {
	columns, where string
	skipUpsert     bool
	limit          int
}

// brokerError is an entry of a reply's exceptions. Its message quotes the query, as Pinot's may.
type brokerError struct {
	Code    int    `json:"errorCode"`
	Message string `json:"message"`
}

func (f *Fake) query(r *http.Request) answer {
	var request struct{ SQL string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	f.queries = append(f.queries, request.SQL)
	rows, code := f.run(request.SQL)
	reply := map[string]any{
		"exceptions": []brokerError{}, "partialResult": code != 0, "numGroupsLimitReached": false,
		"numServersQueried": 1, "numServersResponded": 1, "rlsFiltersApplied": f.settings.RowLevelSecurity,
	}
	if rows != nil {
		reply["resultTable"] = map[string]any{"rows": rows}
	}
	header := map[string]string{"X-Pinot-Error-Code": "-1"}
	if code != 0 {
		reply["exceptions"] = []brokerError{{Code: code, Message: "Caught exception in query: " + request.SQL}}
		header["X-Pinot-Error-Code"] = strconv.Itoa(code)
	}
	return answer{status: http.StatusOK, body: reply, header: header}
}

// run returns rows, an error code, or both.
func (f *Fake) run(sql string) ([][]any, int) {
	parts := statement.FindStringSubmatch(sql)
	if parts == nil {
		return nil, 150
	}
	t := f.tables[strings.ReplaceAll(parts[3], `"`, "")]
	if t == nil {
		return nil, 190
	}
	query := selection{columns: parts[2], where: parts[4], skipUpsert: strings.Contains(parts[1], "skipUpsert=true"), limit: defaultLimit}
	if parts[6] != "" {
		query.limit, _ = strconv.Atoi(parts[6])
	}
	if bound := f.settings.RejectLimit; bound > 0 && query.limit > bound {
		return nil, pinotapi.CodeInvalid
	}
	if bound := f.settings.ClampLimit; bound > 0 {
		query.limit = min(query.limit, bound)
	}
	files, unavailable := f.route(t)
	if unavailable && len(files) == 0 {
		return nil, 305
	}
	rows, code := f.evaluate(t, files, query)
	if code == 0 && unavailable {
		code = 305
	}
	return rows[:min(len(rows), query.limit)], code
}

// route picks one replica of each segment that the broker knows, in order of name.
func (f *Fake) route(t *fakeTable) (files []*segmentFile, unavailable bool) {
	hidden := t.lineage.Hidden()
	for _, segment := range sortedKeys(t.ideal) {
		if hidden[segment] || slices.Contains(f.settings.Unrouted, segment) {
			continue
		}
		live := slices.IndexFunc(f.servers, func(s *server) bool { return s.health != Down && s.loaded[t.name.String()][segment] != nil })
		if live < 0 {
			unavailable = true
		} else if file := f.servers[live].loaded[t.name.String()][segment]; file.archive != nil {
			files = append(files, file)
		}
	}
	return files, unavailable
}
