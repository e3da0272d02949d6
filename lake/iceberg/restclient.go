package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/segpurge/segpurge/table"
)

// RequestTimeout bounds each call to a REST catalog.
const RequestTimeout = 2 * time.Minute

// restClient sends a REST catalog's requests, each once.
type restClient struct {
	http    *http.Client
	options Options
	tokens  oauth2.TokenSource
	aws     aws.Config
}

func newRESTClient(ctx context.Context, root string, o Options) (_ *restClient, err error) {
	c := &restClient{options: o, http: &http.Client{
		Transport: http.DefaultTransport.(*http.Transport).Clone(), Timeout: RequestTimeout,
		// A redirected commit would be sent again as a GET, and seem to have succeeded.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if o.Token != "" {
		c.tokens = oauth2.StaticTokenSource(&oauth2.Token{AccessToken: o.Token})
	} else if o.Credential != "" {
		id, secret, hasID := strings.Cut(o.Credential, ":")
		if !hasID {
			id, secret = "", id
		}
		client := clientcredentials.Config{
			ClientID: id, ClientSecret: secret, TokenURL: cmp.Or(o.AuthURL, root+"/oauth/tokens"),
			Scopes: []string{cmp.Or(o.Scope, "catalog")}, AuthStyle: oauth2.AuthStyleInParams,
		}
		c.tokens = client.TokenSource(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, c.http))
	}
	if o.SigningName != "" {
		c.aws, err = config.LoadDefaultConfig(ctx, config.WithRegion(o.SigningRegion))
	}
	return c, err
}

// statusError is a reply other than success.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the Iceberg catalog answered %d %s. %s", e.status, http.StatusText(e.status), e.message))
}

// statusOf is 0 if there was no reply.
func statusOf(err error) int {
	if reply, ok := errors.AsType[*statusError](err); ok {
		return reply.status
	}
	return 0
}

func (c *restClient) send(ctx context.Context, method, url string, payload any) (reply gjson.Result, err error) {
	var body []byte
	if payload != nil {
		if body, err = json.Marshal(payload); err != nil {
			return reply, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err == nil {
		err = c.authorise(request, body)
	}
	if err != nil {
		return reply, &rejection{err}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return reply, fmt.Errorf("the Iceberg catalog: %w", err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, MaxMetadataBytes)); err != nil {
		return reply, fmt.Errorf("read the Iceberg catalog's reply: %w", err)
	}
	reply = gjson.ParseBytes(body)
	failure := &statusError{response.StatusCode, reply.Get("error.message").Str}
	switch status := response.StatusCode; {
	case status == http.StatusNoContent, status == http.StatusOK && (method == http.MethodDelete || json.Valid(body)):
		return reply, nil
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return reply, table.Refuse("iceberg-catalog-access", "%w", failure)
	case status == http.StatusOK:
		failure.message = "The reply is not JSON."
	}
	return reply, failure
}

func (c *restClient) authorise(request *http.Request, body []byte) error {
	request.Header.Set("Content-Type", "application/json")
	if c.tokens != nil {
		token, err := c.tokens.Token()
		if denied, ok := errors.AsType[*oauth2.RetrieveError](err); ok && denied.Response.StatusCode/100 == 4 {
			return table.Refuse("iceberg-catalog-access", "the catalog's credential is not accepted: %s %s", denied.Response.Status, denied.ErrorCode)
		} else if err != nil {
			return fmt.Errorf("get a token for the Iceberg catalog: %w", err)
		}
		token.SetAuthHeader(request)
	}
	if c.options.SigningName == "" {
		return nil
	}
	keys, err := c.aws.Credentials.Retrieve(request.Context())
	if err != nil {
		return fmt.Errorf("sign a request to the Iceberg catalog: %w", err)
	}
	sum := sha256.Sum256(body)
	request.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	return v4.NewSigner().SignHTTP(request.Context(), keys, request, hex.EncodeToString(sum[:]), c.options.SigningName, c.aws.Region, time.Now())
}
