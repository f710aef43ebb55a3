package skills

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/volley/volley/agent"
	"github.com/volley/volley/agent/tools"
	"github.com/volley/volley/internal/text"
	"github.com/volley/volley/trajectory"
)

// Manage is the name of the tool that changes skills.
const Manage = "skill_manage"

// Tools returns skills_list, skill_view and skill_manage.
func (s *Shelf) Tools() []agent.Tool {
	scripts := ""
	if s.options.Sandbox != nil {
		scripts = " The files are also put in the folder that path names, where you can run its scripts. A relative path starts where your shell did."
	}
	return []agent.Tool{
		tools.Func("skills_list", "List the skills, with what each is for.", `{"type": "object", "properties": {
			"category": {"type": "string"},
			"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of a list that was cut."}
		}}`, s.list),
		tools.Func("skill_view", "Read a skill's instructions, or one of its linked files."+scripts, `{"type": "object", "properties": {
			"name": {"type": "string"},
			"file_path": {"type": "string", "description": "One of its linked_files, in place of SKILL.md."},
			"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of a file that was cut."}
		}, "required": ["name"]}`, s.view),
		tools.Func(Manage, "Save or change a skill. create and edit take the whole SKILL.md as content. patch replaces "+
			"a piece of SKILL.md, or of file_path. write_file and remove_file are for its other files.", `{"type": "object", "properties": {
			"action": {"type": "string", "enum": ["create", "patch", "edit", "delete", "write_file", "remove_file"]},
			"name": {"type": "string", "description": "Small letters, digits and hyphens."},
			"content": {"type": "string", "description": "YAML with name and description between two lines of ---, and then the instructions."},
			"old_string": {"type": "string"},
			"new_string": {"type": "string"},
			"replace_all": {"type": "boolean"},
			"category": {"type": "string", "description": "For create: a group to file it under."},
			"file_path": {"type": "string", "description": "Such as scripts/run.sh or references/api.md."},
			"file_content": {"type": "string"}
		}, "required": ["action", "name"]}`, s.manage),
	}
}

type listArguments struct {
	Category string `json:"category"`
	Offset   int    `json:"offset"`
}

type listed struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Category    string `json:"category,omitempty"`
}

type listResult struct {
	Success    bool     `json:"success"`
	Skills     []listed `json:"skills"`
	Categories []string `json:"categories"`
	Count      int      `json:"count"`
	NextOffset int      `json:"next_offset,omitempty"`
}

func (s *Shelf) list(_ context.Context, a listArguments) (listResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	result, room := listResult{Success: true, Skills: []listed{}, Categories: []string{}}, s.options.MaxOutput
	for _, skill := range s.own.Sorted() {
		if skill.Category != "" && !slices.Contains(result.Categories, skill.Category) {
			result.Categories = append(result.Categories, skill.Category)
		}
		if a.Category != "" && !strings.HasPrefix(skill.Category+"/", a.Category+"/") {
			continue
		}
		switch result.Count++; {
		case result.Count <= a.Offset:
		case room > 0:
			result.Skills = append(result.Skills, listed{skill.Name, skill.Description, skill.Category})
			room -= len(skill.Dir()) + len(skill.Description) + 48
		default:
			result.NextOffset = a.Offset + len(result.Skills)
		}
	}
	slices.Sort(result.Categories)
	return result, nil
}

type viewArguments struct {
	Name   string `json:"name"`
	File   string `json:"file_path"`
	Offset int    `json:"offset"`
}

type viewResult struct {
	Success     bool     `json:"success"`
	Name        string   `json:"name"`
	Content     string   `json:"content"`
	NextOffset  int      `json:"next_offset,omitempty"`
	LinkedFiles []string `json:"linked_files,omitempty"`
	placed
}

func (s *Shelf) view(ctx context.Context, a viewArguments) (viewResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	skill, err := s.find(a.Name)
	if err != nil {
		return viewResult{}, err
	}
	content, err := skill.text(fileOf(a.File))
	if err != nil {
		return viewResult{}, tools.Mistakef("%v", err)
	}
	result := viewResult{Success: true, Name: skill.Name}
	if result.Content, result.NextOffset = text.Page(content, a.Offset, s.options.MaxOutput); fileOf(a.File) == MainFile && a.Offset == 0 {
		result.LinkedFiles = slices.DeleteFunc(slices.Sorted(maps.Keys(skill.Files)), func(name string) bool { return name == MainFile })
	}
	result.placed, err = s.place(ctx, skill.Name, nil, skill.Files)
	return result, err
}

func fileOf(given string) string { return cmp.Or(strings.TrimPrefix(given, "./"), MainFile) }

func (s *Skill) lacks(file string) error {
	if _, has := s.Files[file]; has {
		return nil
	}
	return fmt.Errorf("%s has no file %q: %s", s.Name, text.Line(file, 80), text.Suggest(file, slices.Sorted(maps.Keys(s.Files))))
}

func (s *Skill) text(file string) (string, error) {
	content, ok := readable(s.Files[file])
	if !ok {
		return "", fmt.Errorf("%s is not text", file)
	}
	return content, s.lacks(file)
}

type manageArguments struct {
	Action      string  `json:"action"`
	Name        string  `json:"name"`
	Content     string  `json:"content"`
	Old         string  `json:"old_string"`
	New         *string `json:"new_string"`
	ReplaceAll  bool    `json:"replace_all"`
	Category    string  `json:"category"`
	File        string  `json:"file_path"`
	FileContent *string `json:"file_content"`
}

type manageResult struct {
	Success bool `json:"success"`
	placed
}

func (s *Shelf) manage(ctx context.Context, a manageArguments) (result manageResult, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, now := &Skill{Category: a.Category}, &Skill{}
	if a.Action != "create" {
		if was, err = s.find(a.Name); err != nil {
			return result, err
		}
	} else if s.own[a.Name] != nil {
		return result, tools.Mistakef("there is a skill %q already: patch or edit it", a.Name)
	}
	if a.Action == "delete" {
		err = s.put(a.Name, nil)
	} else if now, err = s.revise(was, a); err == nil {
		err = s.put(a.Name, now)
	}
	if err != nil {
		return result, tools.Mistakef("%v", err)
	}
	result.Success = true
	result.placed, err = s.place(ctx, a.Name, was.Files, now.Files)
	return result, err
}

// revise returns the skill that an action makes of was.
func (s *Shelf) revise(was *Skill, a manageArguments) (_ *Skill, err error) {
	change := trajectory.SkillChange{Action: trajectory.Changed, Name: a.Name, Category: was.Category}
	file, content := fileOf(a.File), a.Content
	switch a.Action {
	case "create":
		change.Action, file = trajectory.Added, MainFile
	case "edit":
		file = MainFile
	case "patch":
		content, err = s.patched(was, file, a)
	case "write_file":
		if a.File == "" || a.FileContent == nil {
			return nil, errors.New("write_file needs file_path and file_content")
		}
		content = *a.FileContent
	case "remove_file":
		if file == MainFile {
			return nil, errors.New("remove_file needs the file_path of one of the skill's other files")
		}
		change.Deleted, err = []string{file}, was.lacks(file)
	default:
		return nil, errors.New("the action must be create, patch, edit, delete, write_file or remove_file")
	}
	if err != nil {
		return nil, err
	} else if change.Deleted == nil {
		change.Written = []trajectory.SkillFile{{Path: file, Content: text.Valid(content)}}
	}
	return s.own.After(change)
}

func (s *Shelf) patched(skill *Skill, file string, a manageArguments) (string, error) {
	before, err := skill.text(file)
	switch n := strings.Count(before, a.Old); {
	case err != nil:
		return "", err
	case a.Old == "" || a.New == nil:
		return "", errors.New("patch needs old_string and new_string")
	case n == 0:
		return "", fmt.Errorf("old_string is not in %s: view it, and copy the text exactly", file)
	case n > 1 && !a.ReplaceAll:
		return "", fmt.Errorf("old_string occurs %d times in %s: add more of the text around it, or set replace_all", n, file)
	case n*len(*a.New) > s.options.MaxWritten:
		return "", fmt.Errorf("the file would grow past the limit of %d bytes", s.options.MaxWritten)
	}
	return strings.ReplaceAll(before, a.Old, *a.New), nil
}
