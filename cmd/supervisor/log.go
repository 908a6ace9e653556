package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/recap"
)

const (
	exitNotWhole   = 1
	followInterval = 200 * time.Millisecond
)

func showLog(args []string) int {
	var follow, verify, suggest, changes, summary bool
	printer := &logPrinter{out: bufio.NewWriter(os.Stdout)}
	operands, err := cli.Command{Name: "log", Usage: "[flags]", Flags: []cli.Flag{
		cli.JSONFlag(&printer.asJSON),
		{Name: "--denied", Switch: &printer.denied, Help: "show only refusals"},
		{Name: "--follow", Switch: &follow, Help: "keep showing records as they are written"},
		{Name: "--verify", Switch: &verify, Help: "check the hash chain and print its head; exit 1 if it is broken"},
		{Name: "--suggest", Switch: &suggest, Help: "print the smallest policy that answers a run's refusals"},
		{Name: "--changes", Switch: &changes, Help: "list the files that a run wrote, and mark those that the host may run"},
		{Name: "--summary", Switch: &summary, Help: "print a run's refusals and marked files as Markdown, for a CI job"},
		{Name: "--session", Placeholder: "NAME|all", Value: &printer.session, Help: "one session, or all of this folder's (for those three: its latest)"},
	}}.Parse(args)
	folder := plan.NewHost().OwnPath(audit.Folder)
	switch {
	case err != nil:
	case len(operands) > 0:
		err = fmt.Errorf("unexpected argument %s; see \"supervisor log --help\"", operands[0])
	case verify && (follow || printer.denied || printer.session != ""):
		err = errors.New("--verify checks the whole log once; leave out --follow, --denied and --session")
	case countSet(suggest, changes, summary, verify || follow || printer.denied) > 1:
		err = errors.New("--suggest, --changes and --summary each go alone, or with --session")
	case summary && printer.asJSON:
		err = errors.New("--summary prints Markdown; for JSON use --denied or --changes")
	case suggest:
		return runReview(printer.session, printer.asJSON, (*review).suggest)
	case changes:
		return runReview(printer.session, printer.asJSON, (*review).changes)
	case summary:
		return runReview(printer.session, false, (*review).summary)
	case printer.session == recap.All:
		err = errors.New("--session all goes with --suggest, --changes or --summary; leave it out to see every record")
	case verify:
		return verifyLog(folder, printer.asJSON)
	case follow:
		err = audit.Follow(folder, printer.print, printer.pause)
	default:
		err = audit.Read(folder, printer.print)
	}
	return cli.Exit(cmp.Or(err, printer.out.Flush()))
}

func countSet(switches ...bool) (n int) {
	for _, isSet := range switches {
		if isSet {
			n++
		}
	}
	return n
}

// logPrinter sends records to standard output, and news of damage to standard error.
type logPrinter struct {
	out            *bufio.Writer
	asJSON, denied bool
	session        string // the start of its name
}

func (p *logPrinter) print(line audit.Line) error {
	record, err := audit.Parse(line.Bytes)
	switch problem := cmp.Or(line.Err, err); {
	case problem != nil:
		err = p.out.Flush()
		cli.Say(line.Finding(problem).String())
	case p.denied && !record.IsDenial(), !strings.HasPrefix(record.Session(), p.session):
	case p.asJSON:
		_, err = p.out.Write(append(record.AppendJSON(p.out.AvailableBuffer()), '\n'))
	default:
		_, err = fmt.Fprintln(p.out, record.Text())
	}
	return err
}

func (p *logPrinter) pause() error {
	err := p.out.Flush()
	time.Sleep(followInterval)
	return err
}

// verification is the output of log --verify.
type verification struct {
	Whole      bool            `json:"whole"`
	Records    int             `json:"records"`
	Seq        uint64          `json:"seq,omitempty"`
	Head       string          `json:"head,omitempty"`
	FaultCount int             `json:"fault_count"`
	Faults     []audit.Finding `json:"faults,omitempty"`
	Unfinished *audit.Finding  `json:"unfinished,omitempty"`
}

func verifyLog(folder string, asJSON bool) int {
	report, err := audit.Verify(folder)
	if err != nil {
		return cli.Fail(err)
	}
	v := verification{
		Whole: report.Whole(), Records: report.Records, Seq: report.Head.Seq,
		FaultCount: report.FaultCount, Faults: report.Faults, Unfinished: report.Unfinished,
	}
	if report.Records > 0 {
		v.Head = report.Head.Hash()
	}
	if asJSON {
		err = cli.PrintJSON(v)
	} else {
		v.print()
	}
	if err == nil && !v.Whole {
		return exitNotWhole
	}
	return cli.Exit(err)
}

// print shows none of the log's own text, so nothing here needs escaping.
func (v verification) print() {
	for _, fault := range v.Faults {
		fmt.Println(fault)
	}
	if v.Unfinished != nil {
		fmt.Println(v.Unfinished)
	}
	if v.Whole {
		fmt.Printf("the log is whole (records: %d)\n", v.Records)
	} else {
		fmt.Printf("the log is not whole (records: %d, faults: %d)\n", v.Records, v.FaultCount)
	}
	if v.Head != "" {
		fmt.Printf("head: %s (record %d)\n", v.Head, v.Seq)
	}
}
