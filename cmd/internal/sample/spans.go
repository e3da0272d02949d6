package sample

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/segpurge/segpurge/segment"
	"github.com/segpurge/segpurge/segment/stored"
)

const (
	tracesPerDay  = 2000
	spansPerTrace = 4
	users         = 3000

	// leavingUser has every visitEvery-th trace of the days from firstVisit to lastVisit.
	leavingUser           = "maria.lindqvist@example.com"
	firstVisit, lastVisit = 4, 9
	visitEvery            = 250

	// badVersion of the checkout service was live on badDay, and failed often.
	badVersion, badDay = "2.4.0", 11
)

var (
	firstDay = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
	tenants  = []string{"acme", "globex", "initech", "umbrella", "hooli"}
	regions  = []string{"eu-west-1", "eu-north-1", "us-east-1"}
	journeys = [][spansPerTrace]step{
		{{"gateway", "GET /products"}, {"catalog", "ListProducts"}, {"search", "Query"}, {"cache", "MGET"}},
		{{"gateway", "POST /cart"}, {"cart", "AddItem"}, {"catalog", "GetProduct"}, {"cache", "SET"}},
		{{"gateway", "POST /checkout"}, {"checkout", "PlaceOrder"}, {"payments", "Charge"}, {"mailer", "SendReceipt"}},
	}
)

type step struct{ service, operation string }

// span has a value for each of columns, in their order.
type span [10][]byte

func columns() []segment.ColumnSpec {
	const rangeVersion = 2
	inverted, raw := segment.Encoding{Inverted: true}, segment.Encoding{Storage: segment.Raw}
	return []segment.ColumnSpec{
		{Name: "userId", Type: stored.String, Encoding: inverted, Nulls: roaring.New()},
		{Name: "traceId", Type: stored.String, Encoding: raw, Bloom: true},
		{Name: "tenantId", Type: stored.String, Encoding: inverted},
		{Name: "serviceName", Type: stored.String, Encoding: inverted},
		{Name: "serviceVersion", Type: stored.String, Encoding: inverted},
		{Name: "operation", Type: stored.String},
		{Name: "statusCode", Type: stored.Int, Encoding: segment.Encoding{RangeVersion: rangeVersion}},
		{Name: "attributes", Type: stored.JSON, Encoding: raw},
		{Name: "durationUs", Type: stored.Long, Metric: true, Encoding: segment.Encoding{Storage: segment.Raw, RangeVersion: rangeVersion}},
		{Name: "startTimeMs", Type: stored.Long},
	}
}

func daysSpans(day int) segment.Spec {
	midnight := firstDay.AddDate(0, 0, day)
	spec := segment.Spec{
		Name: Table + "_" + midnight.Format(time.DateOnly), Table: Table, Created: midnight.AddDate(0, 0, 1),
		TimeColumn: "startTimeMs", Columns: columns(),
	}
	random, userID := rand.New(rand.NewPCG(uint64(day), 0)), &spec.Columns[0]
	for n := range tracesPerDay {
		user := userOf(random, day, n)
		if user == nil {
			user = stored.String.DefaultNull(false)
			userID.Nulls.AddRange(uint64(n*spansPerTrace), uint64((n+1)*spansPerTrace))
		}
		for _, row := range trace(random, day, user, midnight.Add(24*time.Hour/tracesPerDay*time.Duration(n))) {
			for i, value := range row {
				spec.Columns[i].Values = append(spec.Columns[i].Values, value)
			}
		}
	}
	return spec
}

// userOf gives nil for a visitor who has not signed in.
func userOf(random *rand.Rand, day, trace int) []byte {
	switch {
	case day >= firstVisit && day <= lastVisit && trace%visitEvery == visitEvery/2:
		return []byte(leavingUser)
	case random.IntN(10) == 0:
		return nil
	}
	return fmt.Appendf(nil, "user%04d@example.com", random.IntN(users))
}

func trace(random *rand.Rand, day int, user []byte, start time.Time) (spans [spansPerTrace]span) {
	id := fmt.Appendf(nil, "%016x%016x", random.Uint64(), random.Uint64())
	tenant := []byte(tenants[random.IntN(len(tenants))])
	attributes := fmt.Appendf(nil, `{"region":%q,"client":{"ip":"203.0.113.%d"}}`, regions[random.IntN(len(regions))], 1+random.IntN(254))
	for i, step := range journeys[random.IntN(len(journeys))] {
		version, failEvery, status := "2.3.1", 200, int32(http.StatusOK)
		if step.service == "checkout" && day == badDay {
			version, failEvery = badVersion, 3
		}
		if random.IntN(failEvery) == 0 {
			status = http.StatusInternalServerError
		}
		micros := int64(math.Exp(10 - float64(i)/2 + random.NormFloat64()))
		start = start.Add(time.Duration(1+random.IntN(20)) * time.Millisecond)
		spans[i] = span{
			user, id, tenant, []byte(step.service), []byte(version), []byte(step.operation),
			stored.FromInt(status), attributes, stored.FromLong(micros), stored.FromLong(start.UnixMilli()),
		}
	}
	return spans
}
