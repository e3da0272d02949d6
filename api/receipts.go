package api

import (
	"bytes"
	"context"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

// CheckRequest asks whether a filed receipt is for a request.
type CheckRequest struct {
	Receipt     *receipt.Receipt   `json:"receipt"`
	TaskConfigs taskconfig.Configs `json:"taskConfigs"`
}

// CheckReply answers a CheckRequest.
type CheckReply struct {
	Matches bool `json:"matches"`
}

type checkInput struct {
	Payload payload[CheckRequest]
}

type pageOutput struct {
	ContentType string `header:"Content-Type"`
	Policy      string `header:"Content-Security-Policy"`
	Body        []byte
}

func (s *Server) receiptRoutes() {
	route(s, operation{"receipt", ownTag, "GET /purges/{task}/receipt", reader, "An ended task's receipt, also after Redis has forgotten the task"},
		func(ctx context.Context, in *taskInput) (*receipt.Receipt, error) {
			return s.scheduler.Receipt(ctx, in.Task)
		})
	register(s, operation{"receiptPage", ownTag, "GET /purges/{task}/receipt.html", reader, "The receipt as a page to print and file"}, s.receiptPage)
	// With this route one can try names until one fits a receipt, and so learn who was erased. Hence the full token.
	route(s, operation{"checkReceipt", ownTag, "POST /receipts/check", operator, "Check that a receipt is for the request with these task configs"}, s.checkReceipt)
}

func (s *Server) receiptPage(ctx context.Context, in *taskInput) (*pageOutput, error) {
	filed, err := s.scheduler.Receipt(ctx, in.Task)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := filed.WriteHTML(&page); err != nil {
		return nil, err
	}
	return &pageOutput{"text/html; charset=utf-8", "default-src 'none'; style-src 'unsafe-inline'", page.Bytes()}, nil
}

func (s *Server) checkReceipt(ctx context.Context, in *checkInput) (CheckReply, error) {
	asked := in.Payload.value
	if asked.Receipt == nil || asked.Receipt.Version != receipt.Version {
		return CheckReply{}, table.Refuse(ruleRequest, "receipt must be a receipt of format version %d", receipt.Version)
	}
	matches, err := s.scheduler.CheckReceipt(ctx, asked.Receipt, asked.TaskConfigs)
	return CheckReply{matches}, err
}
