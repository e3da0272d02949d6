package pinot

import "github.com/segpurge/segpurge/table"

// checkUpsert refuses: dropping a key's current row would bring back an older one.
func (c *Config) checkUpsert(table.Request) ([]table.Warning, error) {
	return nil, c.refuseUpsert()
}

func (c *Config) refuseUpsert() error {
	return table.Refuse(RuleUpsert, "%s is an upsert table, on which dropping a row can bring back an older version of it", c.Name)
}
