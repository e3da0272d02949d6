package delta

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/segpurge/segpurge/table"
)

// action is a line of a commit or a row of a checkpoint. One field is set.
type action struct {
	CommitInfo *commitInfo         `json:"commitInfo,omitempty" parquet:"-"`
	Txn        *transaction        `json:"txn,omitempty" parquet:"txn"`
	Add        *addFile            `json:"add,omitempty" parquet:"add"`
	Remove     *removeFile         `json:"remove,omitempty" parquet:"remove"`
	CDC        *changeFile         `json:"cdc,omitempty" parquet:"-"`
	Metadata   *metadata           `json:"metaData,omitempty" parquet:"metaData"`
	Protocol   *protocol           `json:"protocol,omitempty" parquet:"protocol"`
	Domain     *domainMetadata     `json:"domainMetadata,omitempty" parquet:"domainMetadata"`
	Checkpoint *checkpointMetadata `json:"checkpointMetadata,omitempty" parquet:"checkpointMetadata"`
	Sidecar    *sidecar            `json:"sidecar,omitempty" parquet:"sidecar"`
}

type addFile struct {
	Path             string            `json:"path" parquet:"path"`
	Partition        partitionValues   `json:"partitionValues" parquet:"partitionValues"`
	Size             int64             `json:"size" parquet:"size"`
	ModificationTime int64             `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool              `json:"dataChange" parquet:"dataChange"`
	Stats            string            `json:"stats,omitempty" parquet:"stats,optional"`
	ParsedStats      json.RawMessage   `json:"stats_parsed,omitempty" parquet:"-"`
	Tags             map[string]string `json:"tags,omitempty" parquet:"tags,optional"`
	Vector           *vector           `json:"deletionVector,omitempty" parquet:"deletionVector"`
	BaseRowID        *int64            `json:"baseRowId,omitempty" parquet:"baseRowId"`
	RowCommitVersion *int64            `json:"defaultRowCommitVersion,omitempty" parquet:"defaultRowCommitVersion"`
	Clustering       string            `json:"clusteringProvider,omitempty" parquet:"clusteringProvider,optional"`
}

type removeFile struct {
	Path              string          `json:"path" parquet:"path"`
	DeletionTimestamp int64           `json:"deletionTimestamp" parquet:"deletionTimestamp,optional"`
	DataChange        bool            `json:"dataChange" parquet:"dataChange"`
	Extended          bool            `json:"extendedFileMetadata" parquet:"extendedFileMetadata"`
	Partition         partitionValues `json:"partitionValues" parquet:"partitionValues,optional"`
	Size              int64           `json:"size" parquet:"size,optional"`
	Stats             string          `json:"stats,omitempty" parquet:"-"`
	Vector            *vector         `json:"deletionVector,omitempty" parquet:"deletionVector"`
	BaseRowID         *int64          `json:"baseRowId,omitempty" parquet:"baseRowId"`
	RowCommitVersion  *int64          `json:"defaultRowCommitVersion,omitempty" parquet:"defaultRowCommitVersion"`
}

type changeFile struct {
	Path       string          `json:"path"`
	Partition  partitionValues `json:"partitionValues"`
	Size       int64           `json:"size"`
	DataChange bool            `json:"dataChange"`
}

// partitionValues are by physical name. Delta takes an empty value for NULL, whatever the type.
type partitionValues map[string]*string

// String is equal for equal values.
func (p partitionValues) String() string {
	text, _ := json.Marshal(p) // A map of strings always marshals.
	return string(text)
}

// vector says where a file's deletion vector is.
type vector struct {
	Storage     string `json:"storageType" parquet:"storageType"`
	Where       string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset      *int32 `json:"offset,omitempty" parquet:"offset"`
	Size        int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	Cardinality int64  `json:"cardinality" parquet:"cardinality"`
}

// id is empty for no vector. With a path it identifies a logical file.
func (v *vector) id() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.Storage + v.Where
	}
	return v.Storage + v.Where + "@" + strconv.Itoa(int(*v.Offset))
}

func (v *vector) rows() int64 {
	if v == nil {
		return 0
	}
	return v.Cardinality
}

type metadata struct {
	ID          string `json:"id" parquet:"id"`
	Name        string `json:"name,omitempty" parquet:"name,optional"`
	Description string `json:"description,omitempty" parquet:"description,optional"`
	Format      struct {
		Provider string            `json:"provider" parquet:"provider"`
		Options  map[string]string `json:"options,omitempty" parquet:"options"`
	} `json:"format" parquet:"format"`
	Schema           string            `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns,omitempty" parquet:"partitionColumns,list"`
	Configuration    map[string]string `json:"configuration,omitempty" parquet:"configuration"`
	CreatedTime      *int64            `json:"createdTime,omitempty" parquet:"createdTime"`
}

type protocol struct {
	Reader         int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	Writer         int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures []string `json:"readerFeatures,omitempty" parquet:"readerFeatures,list,optional"`
	WriterFeatures []string `json:"writerFeatures,omitempty" parquet:"writerFeatures,list,optional"`
}

type transaction struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitempty" parquet:"lastUpdated"`
}

type domainMetadata struct {
	Domain        string `json:"domain" parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed" parquet:"removed"`
}

type checkpointMetadata struct {
	Version int64 `json:"version" parquet:"version"`
}

type sidecar struct {
	Path             string `json:"path" parquet:"path"`
	Size             int64  `json:"sizeInBytes" parquet:"sizeInBytes"`
	ModificationTime int64  `json:"modificationTime" parquet:"modificationTime"`
}

// commitInfo may be any JSON, so it is kept as text and searched for what is needed.
type commitInfo = json.RawMessage

func encodeActions(actions []action) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for i := range actions {
		if err := encoder.Encode(&actions[i]); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// The rules of refusals that this package also tests for.
const (
	ruleFeature     = "delta-feature"
	ruleSnapshot    = "unknown-snapshot"
	ruleUnsafeStore = "unsafe-store"
)

func damaged(format string, args ...any) error {
	return table.Refuse("delta-damaged", "damaged Delta table: "+format, args...)
}
