package configfile

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/parallel-cc/parallel-cc/app/cli/internal/schema"
)

// values reads an attribute in the shape that k has.
func (r hclReader) values(k schema.Key, expr hcl.Expression) ([]schema.Value, error) {
	if k.Merge == schema.ByName {
		return r.namedValues(k, expr)
	}
	items := []hcl.Expression{expr}
	if k.IsList() {
		var diags hcl.Diagnostics
		if items, diags = hcl.ExprList(expr); diags.HasErrors() {
			return nil, r.notAList(expr.Range().Start.Line, k.Name)
		}
	}
	values := make([]schema.Value, len(items))
	for i, item := range items {
		var err error
		if values[i], err = r.literal(k, item); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (r hclReader) namedValues(k schema.Key, expr hcl.Expression) ([]schema.Value, error) {
	object, ok := expr.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return nil, r.errorAt(expr.Range().Start.Line, k.Name+" takes names with their values", `Write it like { NAME = "value" }.`)
	}
	var values []schema.Value
	firstLine := map[string]int{}
	for _, item := range object.Items {
		name, line := hcl.ExprAsKeyword(item.KeyExpr), item.KeyExpr.Range().Start.Line
		if wrapper, ok := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr); ok && name == "" {
			name, _ = r.literalText(wrapper.Wrapped) // an empty name is refused with the other bad ones
		}
		if first, repeated := firstLine[name]; repeated {
			return nil, r.repeated(line, name, first)
		}
		firstLine[name] = line
		v, err := r.literal(k, item.ValueExpr)
		if err != nil {
			return nil, err
		}
		v.Name = name
		values = append(values, v)
	}
	return values, nil
}

func (r hclReader) literal(k schema.Key, expr hcl.Expression) (schema.Value, error) {
	line := expr.Range().Start.Line
	text, ok := r.literalText(expr)
	if !ok {
		return schema.Value{}, r.errorAt(line, k.Name+" takes quoted text, a number, true or false here", onlyPlain)
	}
	return r.value(k, text, line), nil
}

// literalText returns a string, number or boolean as text.
func (r hclReader) literalText(expr hcl.Expression) (string, bool) {
	source := expr.Range().SliceBytes(r.text)
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		return string(source), !expr.Val.IsNull()
	case *hclsyntax.TemplateExpr:
		if source[0] == '"' {
			// Evaluating would normalise Unicode, and a path would then name another file.
			text, diags := hclsyntax.ParseStringLiteralToken(hclsyntax.Token{Type: hclsyntax.TokenQuotedLit, Bytes: source[1 : len(source)-1]})
			return text, !diags.HasErrors()
		}
		if heredoc, diags := expr.Value(nil); !diags.HasErrors() {
			return heredoc.AsString(), true
		}
	}
	return "", false
}

func (d *Document) notAList(line int, name string) error {
	return d.errorAt(line, name+" takes a list", `Put the values in brackets, like ["one", "two"].`)
}
