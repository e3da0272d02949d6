package taskconfig

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/segpurge/segpurge/table"
)

// Cron gives the first time of a schedule after a given one.
type Cron = cron.Schedule

// weekdayNumber finds the day numbers of a field, and the steps so that they can be left alone.
var weekdayNumber = regexp.MustCompile(`/?\d+`)

// ParseCron reads Unix's five fields, or Quartz's six or seven as Pinot does: seconds first, and Sunday as 1. It is in UTC.
func ParseCron(spec string) (Cron, error) {
	const quartzFields, weekday = 6, 5
	fields := strings.Fields(spec)
	if len(fields) == quartzFields+1 && fields[quartzFields] == "*" {
		fields = fields[:quartzFields]
	}
	if len(fields) == quartzFields {
		fields[weekday] = weekdayNumber.ReplaceAllStringFunc(fields[weekday], func(number string) string {
			if day, err := strconv.Atoi(number); err == nil {
				return strconv.Itoa(day - 1)
			}
			return number
		})
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse("CRON_TZ=UTC " + strings.Join(fields, " "))
	if err != nil {
		return nil, table.Refuse(ruleValue, "%s is not a cron expression that we can read (L, W, # and a year are not offered): %w", Schedule, err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, table.Refuse(ruleValue, "%s names a time that never comes", Schedule)
	}
	return schedule, nil
}
