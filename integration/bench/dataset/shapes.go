package dataset

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/segpurge/segpurge/integration/internal/judge"
)

// Spans is the shape of the spans fixture: tracing data in dictionary, raw and JSON columns.
func Spans() Shape {
	return Shape{
		Name: "spans", TimeColumn: "startTimeMs", HalfRows: "durationUs < 2981", fill: fillSpans,
		Columns: []Column{
			{Name: "traceId", Type: "STRING", Raw: true, Bloom: true},
			{Name: "spanId", Type: "BYTES", Raw: true},
			{Name: "tenantId", Type: "STRING", Inverted: true},
			{Name: UserColumn, Type: "STRING", Inverted: true},
			{Name: "serviceName", Type: "STRING", Inverted: true},
			{Name: "operation", Type: "STRING"},
			{Name: "spanKind", Type: "STRING", Inverted: true},
			{Name: "statusCode", Type: "INT", Range: true},
			{Name: "host", Type: "STRING"},
			{Name: "region", Type: "STRING"},
			{Name: "sampled", Type: "BOOLEAN"},
			{Name: "errorType", Type: "STRING"},
			{Name: "tags", Type: "STRING", MultiValue: true, Inverted: true},
			{Name: "url", Type: "STRING", Raw: true},
			{Name: "attributes", Type: "JSON", Raw: true},
			{Name: "durationUs", Type: "LONG", Metric: true, Raw: true, Range: true},
			{Name: "bytesOut", Type: "INT", Metric: true, Raw: true},
			{Name: "cpu", Type: "DOUBLE", Metric: true, Raw: true},
			{Name: "startTimeMs", Type: "LONG"},
		},
	}
}

const spansPerTrace = 6

func fillSpans(random *rand.Rand, _ int) func(judge.Row, int) {
	var trace, tenant, user string
	return func(row judge.Row, doc int) {
		if doc%spansPerTrace == 0 {
			trace = fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
			tenant, user = numbered("tenant-", skewed(random, 500)), numbered("user-", random.IntN(200_000))
		}
		service := "checkout-api"
		if n := skewed(random, 40); n > 0 {
			service = numbered("service-", n-1)
		}
		tags := make([]string, 1+random.IntN(4))
		for i := range tags {
			tags[i] = numbered("tag", random.IntN(50))
		}
		row["traceId"], row["tenantId"], row[UserColumn], row["tags"] = trace, tenant, user, tags
		row["spanId"] = fmt.Sprintf("%016x", random.Uint64())
		row["serviceName"], row["operation"] = service, numbered(service+"/op", random.IntN(20))
		row["spanKind"] = pick(random, "client", "consumer", "internal", "producer", "server")
		row["host"], row["region"] = numbered("node-", random.IntN(300)), pick(random, "ap-south", "eu-west", "us-east")
		row["sampled"] = random.IntN(10) > 0
		row["statusCode"], row["errorType"] = 200, nil
		if random.IntN(25) == 0 {
			row["statusCode"], row["errorType"] = pick(random, 404, 500, 503), pick(random, "refused", "reset", "timeout")
		}
		row["url"] = fmt.Sprintf("/v1/%s/items/%d?page=%d", service, random.IntN(100_000), random.IntN(9))
		row["attributes"] = fmt.Sprintf(`{"http.method":%q,"net.peer.port":%d,"retry":%d}`,
			pick(random, "GET", "POST"), 1024+random.IntN(64_000), random.IntN(3))
		row["durationUs"] = int64(math.Exp(8 + 1.5*random.NormFloat64()))
		row["bytesOut"] = int(math.Exp(6 + 1.3*random.NormFloat64()))
		row["cpu"] = float64(random.IntN(401)) / 100
	}
}

// Wide has 62 dictionary columns, of five types and of 1 to 18 bits.
func Wide() Shape {
	types := []string{"INT", "STRING", "LONG", "DOUBLE", "FLOAT", "STRING"}
	cardinalities := []int{2, 5, 16, 60, 250, 1000, 4000, 16_000, 60_000, 150_000}
	var columns []Column
	for i := range len(types) * len(cardinalities) {
		columns = append(columns, Column{Name: fmt.Sprintf("c%02d", i), Type: types[i/len(cardinalities)], Inverted: i == 0})
	}
	return Shape{
		Name: "wide", TimeColumn: "ts", HalfRows: "c00 = 0",
		Columns: append([]Column{{Name: UserColumn, Type: "STRING", Inverted: true}, {Name: "ts", Type: "LONG"}}, columns...),
		fill: func(random *rand.Rand, _ int) func(judge.Row, int) {
			return func(row judge.Row, _ int) {
				row[UserColumn] = numbered("user-", random.IntN(5000))
				for i, column := range columns {
					row[column.Name] = nthValue(column.Type, random.IntN(cardinalities[i%len(cardinalities)]))
				}
			}
		},
	}
}

func nthValue(dataType string, n int) any {
	switch dataType {
	case "INT":
		return n * 7
	case "LONG":
		return int64(n) * 1_000_003
	case "DOUBLE":
		return float64(n) / 100
	case "FLOAT":
		return float32(n) / 4
	default:
		return numbered("v", n)
	}
}

// Orders has a star-tree and a JSON index, both of which a purge must rebuild.
func Orders() Shape {
	return Shape{
		Name: "orders", TimeColumn: "ts", HalfRows: "channel = 'web'",
		Columns: []Column{
			{Name: UserColumn, Type: "STRING", Inverted: true},
			{Name: "shop", Type: "STRING"},
			{Name: "country", Type: "STRING"},
			{Name: "channel", Type: "STRING", Inverted: true},
			{Name: "details", Type: "JSON", Raw: true},
			{Name: "amount", Type: "LONG", Metric: true},
			{Name: "ts", Type: "LONG"},
		},
		indexing: object{
			"nullHandlingEnabled": false,
			"jsonIndexColumns":    []string{"details"},
			"starTreeIndexConfigs": []object{{
				"dimensionsSplitOrder": []string{"shop", "country", "channel"},
				"functionColumnPairs":  []string{"COUNT__*", "SUM__amount", "MIN__amount", "MAX__amount", "AVG__amount"},
				"maxLeafRecords":       10,
			}},
		},
		fill: func(random *rand.Rand, _ int) func(judge.Row, int) {
			return func(row judge.Row, _ int) {
				row[UserColumn], row["shop"] = numbered("user-", random.IntN(50_000)), numbered("shop-", skewed(random, 2000))
				row["country"], row["channel"] = numbered("country-", skewed(random, 40)), pick(random, "web", "app")
				row["amount"] = random.IntN(10_000)
				row["details"] = fmt.Sprintf(`{"coupon":"c%d","items":[{"sku":%d},{"sku":%d}]}`,
					random.IntN(1000), random.IntN(20_000), random.IntN(20_000))
			}
		},
	}
}

// Accounts is an upsert table keyed by user, in which most keys have several versions.
func Accounts() Shape {
	return Shape{
		Name: "accounts", TimeColumn: "ts", HalfRows: "plan = 'free'",
		Columns: []Column{
			{Name: UserColumn, Type: "STRING", Inverted: true},
			{Name: "email", Type: "STRING"},
			{Name: "plan", Type: "STRING", Inverted: true},
			{Name: "deleted", Type: "BOOLEAN"},
			{Name: "ts", Type: "LONG"},
		},
		schema: object{"primaryKeyColumns": []string{UserColumn}},
		indexing: object{"segmentPartitionConfig": object{
			"columnPartitionMap": object{UserColumn: object{"functionName": "Murmur", "numPartitions": 1}},
		}},
		table: object{
			"routing": object{"instanceSelectorType": "strictReplicaGroup"},
			"upsertConfig": object{
				"mode": "FULL", "comparisonColumns": []string{"ts"}, "deleteRecordColumn": "deleted", "snapshot": "ENABLE",
			},
			"task": object{"taskTypeConfigsMap": object{
				"UpsertCompactionTask": object{"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"},
			}},
		},
		fill: func(random *rand.Rand, rows int) func(judge.Row, int) {
			return func(row judge.Row, _ int) {
				user := numbered("user-", random.IntN(rows))
				row[UserColumn], row["email"], row["plan"], row["deleted"] = user, user+"@example.com", pick(random, "free", "paid"), false
			}
		},
	}
}

func numbered(prefix string, n int) string { return prefix + strconv.Itoa(n) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// skewed draws from [0, n), with the low numbers far more often.
func skewed(random *rand.Rand, n int) int { return int(float64(n) * math.Pow(random.Float64(), 3)) }
