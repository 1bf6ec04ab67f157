//! The grammar of each section, in each version of the format.

use winnow::ascii::Caseless;
use winnow::binary::Endianness;

use super::contents::{Contents, Owner};
use super::periodic::Link;
use super::types::cell_type;
use crate::element::CellType;
use crate::error::{Result, bail, error};
use crate::io::cursor::{Binary, Cursor};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Version {
    V20,
    /// 2.1 and 2.2, which give the dimension of each named group.
    V22,
    V40,
    V41,
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    version: Version,
    contents: Contents,
}

/// Reads every section of a file.
pub(super) fn read(file: &[u8]) -> Result<Contents> {
    let mut cursor = Cursor::new(file);
    let version = first_format(&mut cursor)?;
    let mut reader = Reader { cursor, version, contents: Contents::new(file.len()) };
    while let Some(name) = reader.cursor.open_section() {
        reader.section(name)?;
    }
    let Reader { cursor, contents, .. } = reader;
    if contents.dimension() == 0 {
        return Err(cursor.fault("the file ends with no cells: it is truncated, or was saved before it was meshed"));
    }
    if let Some((dimension, tag, offset)) = contents.unknown_entity() {
        let place = cursor.place(offset);
        bail!(Parse, "{place}: these elements lie on entity {tag} of dimension {dimension}, which $Entities lacks");
    }
    Ok(contents)
}

fn first_format(cursor: &mut Cursor) -> Result<Version> {
    while let Some(name) = cursor.open_section() {
        match name.to_ascii_lowercase().as_str() {
            "meshformat" => {
                let version = format(cursor)?;
                return cursor.close_section(name).map(|()| version);
            }
            "nod" => return Err(cursor.locate(error!(Unsupported, "this is Gmsh's format 1: save it as 4.1 or 2.2"))),
            "comments" => cursor.skip_section(name)?,
            _ => return Err(cursor.fault(format!("expected $MeshFormat, but found ${name:.40}"))),
        }
    }
    bail!(Parse, "line 1: expected $MeshFormat: this is not a Gmsh mesh in UTF-8 or binary")
}

fn format(cursor: &mut Cursor) -> Result<Version> {
    cursor.end_record()?;
    let version = match cursor.real("the format's version")? {
        2.0 => Version::V20,
        2.1 | 2.2 => Version::V22,
        4.0 => Version::V40,
        4.1 => Version::V41,
        other => return Err(cursor.locate(error!(Unsupported, "format {other} is not read: save it as 4.1 or 2.2"))),
    };
    let binary = match cursor.integer("0 for text or 1 for binary")? {
        flag @ (0 | 1) => flag == 1,
        _ => return Err(cursor.expected("0 for text or 1 for binary")),
    };
    let size = cursor.integer("the data size")?;
    if !binary {
        cursor.encoding = None;
        return cursor.end_record().map(|()| version);
    }
    // The size is that of a real number in format 2, and that of a count in format 4.
    if size != 8 && (size != 4 || version < Version::V40) {
        return Err(cursor.locate(error!(Unsupported, "a data size of {size} is not read: save the mesh as text")));
    }
    let wide_counts = size == 8 && version >= Version::V40;
    let stored = |endianness| Some(Binary { endianness, wide_counts, wide_tags: size == 8 && version == Version::V41 });
    cursor.encoding = stored(Endianness::Little);
    cursor.begin_data()?;
    match cursor.integer("the number 1 in binary")? {
        1 => {}
        0x0100_0000 => cursor.encoding = stored(Endianness::Big),
        _ => return Err(cursor.fault("the header says binary, but the number 1 in binary does not follow it")),
    }
    Ok(version)
}

impl Reader<'_> {
    fn section(&mut self, name: &str) -> Result<()> {
        match (name.to_ascii_lowercase().as_str(), self.version >= Version::V40) {
            ("meshformat", _) => self.version = format(&mut self.cursor)?,
            ("physicalnames", _) => self.names()?,
            ("nodes", false) => self.listed_nodes(false)?,
            ("parametricnodes", false) => self.listed_nodes(true)?,
            ("elements", false) => self.listed_elements()?,
            ("entities", true) => self.entities(false)?,
            ("partitionedentities", true) => self.entities(true)?,
            ("nodes", true) => self.blocks("nodes", Self::node_block)?,
            ("elements", true) => self.blocks("elements", Self::element_block)?,
            ("periodic", _) => self.links()?,
            (other, _) if other.starts_with("end") => {
                return Err(self.cursor.fault(format!("${name:.40} ends a section that has not begun")));
            }
            _ => return self.cursor.skip_section(name),
        }
        self.cursor.close_section(name)
    }

    /// Names are text in a binary file too.
    fn names(&mut self) -> Result<()> {
        let cursor = &mut self.cursor;
        cursor.end_record()?;
        let count = cursor.count("the number of names")?;
        cursor.end_record()?;
        for _ in 0..count {
            let first = cursor.integer("a group's dimension")?;
            if self.version == Version::V20 && cursor.at_quote() {
                // With no dimension a name belongs to no group, as in Gmsh.
                cursor.quoted()?;
            } else {
                let dimension = cursor.as_dimension(first)?;
                let tag = physical_tag(cursor)?;
                let name = cursor.quoted()?;
                self.contents.name_group(dimension, tag, name).map_err(|cause| cursor.locate(cause))?;
            }
            cursor.end_record()?;
        }
        Ok(())
    }

    #[inline]
    fn node_tag(&mut self) -> Result<()> {
        let tag = self.cursor.tag("a node's tag")?;
        self.contents.nodes.add(tag).map_err(|cause| self.cursor.locate(cause))
    }

    #[inline]
    fn position(&mut self) -> Result<()> {
        for what in ["a node's x", "a node's y", "a node's z"] {
            let value = self.cursor.real(what)?;
            if !value.is_finite() {
                return Err(self.cursor.fault(format!("{what} is {value}, which is not finite")));
            }
            self.contents.coordinates.push(value);
        }
        Ok(())
    }

    /// The nodes that end an element's record.
    #[inline]
    fn element(&mut self, cell_type: CellType, owner: Owner, tag: u64) -> Result<()> {
        let (index, nodes) = self.contents.add_element(cell_type, owner, tag);
        for _ in 0..cell_type.node_count() {
            let node = self.cursor.tag("a node of an element")?;
            let Some(node) = index.find(node) else {
                return Err(self.cursor.fault(format!("element {tag} has node {node}, which no $Nodes above lists")));
            };
            nodes.push(node);
        }
        self.cursor.end_record()
    }

    fn element_type(&mut self) -> Result<CellType> {
        cell_type(self.cursor.integer("an element type")?).map_err(|cause| self.cursor.locate(cause))
    }

    /// The line of text that begins a section of format 2.
    fn list_length(&mut self, what: &str) -> Result<u64> {
        self.cursor.end_record()?;
        let count = self.cursor.count(what)?;
        self.cursor.begin_data().map(|()| count)
    }

    /// The nodes of format 2.
    fn listed_nodes(&mut self, parametric: bool) -> Result<()> {
        for _ in 0..self.list_length("the number of nodes")? {
            self.node_tag()?;
            self.position()?;
            if parametric {
                let dimension = self.cursor.dimension()?;
                self.cursor.integer("an entity's tag")?;
                // A node in a volume has no parameters in this format.
                self.cursor.skip_reals(dimension % 3, "a parametric coordinate")?;
            }
            self.cursor.end_record()?;
        }
        Ok(())
    }

    /// The elements of format 2. Text gives each its type and number of labels; binary gives them for a run.
    fn listed_elements(&mut self) -> Result<()> {
        let mut left = self.list_length("the number of elements")?;
        while left > 0 {
            if self.cursor.encoding.is_none() {
                let (tag, cell_type) = (self.cursor.tag("an element's tag")?, self.element_type()?);
                let labels = self.cursor.count("the number of an element's tags")?;
                self.labelled_element(cell_type, labels, tag)?;
                left -= 1;
                continue;
            }
            let (cell_type, run) = (self.element_type()?, self.cursor.count("the length of a run of elements")?);
            let fault = || self.cursor.fault(format!("a run of {run} elements follows, but only {left} remain"));
            left = left.checked_sub(run).ok_or_else(fault)?;
            let labels = self.cursor.count("the number of an element's tags")?;
            for _ in 0..run {
                let tag = self.cursor.tag("an element's tag")?;
                self.labelled_element(cell_type, labels, tag)?;
            }
        }
        Ok(())
    }

    /// An element of format 2, from its labels on. The first is its group; then come its entity and partitions.
    #[inline]
    fn labelled_element(&mut self, cell_type: CellType, labels: u64, tag: u64) -> Result<()> {
        let group = if labels > 0 { physical_tag(&mut self.cursor)? } else { 0 };
        for _ in 1..labels {
            self.cursor.integer("an element's entity or partition")?;
        }
        self.element(cell_type, Owner::Group(group), tag)
    }

    fn entities(&mut self, partitioned: bool) -> Result<()> {
        let cursor = &mut self.cursor;
        cursor.begin_data()?;
        if partitioned {
            cursor.count("the number of partitions")?;
            cursor.end_record()?;
            // The format does not tie these pairs to lines.
            for _ in 0..cursor.count("the number of ghost entities")? {
                cursor.skip_blank();
                let tag = cursor.integer("a ghost entity's tag")?;
                cursor.integer("a partition")?;
                (1..=3).for_each(|dimension| self.contents.mention_entity(dimension, tag));
            }
            cursor.end_record()?;
        }
        let mut counts = [0; 4];
        for count in &mut counts {
            *count = cursor.count("a number of entities")?;
        }
        cursor.end_record()?;
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let tag = cursor.integer("an entity's tag")?;
                if partitioned {
                    cursor.integer("the dimension of an entity's parent")?;
                    cursor.integer("the tag of an entity's parent")?;
                    skip_list(cursor, "the number of an entity's partitions", "a partition")?;
                }
                let corners = if dimension == 0 && self.version == Version::V41 { 1 } else { 2 };
                cursor.skip_reals(3 * corners, "a coordinate of an entity's bounds")?;
                let groups = cursor.count("the number of an entity's groups")?;
                let groups = (0..groups).map(|_| physical_tag(cursor)).collect::<Result<_>>()?;
                if dimension > 0 {
                    skip_list(cursor, "the number of bounding entities", "a bounding entity")?;
                }
                self.contents.list_entity(dimension, tag, groups).map_err(|cause| cursor.locate(cause))?;
                cursor.end_record()?;
            }
        }
        Ok(())
    }

    /// A section of format 4, whose blocks must hold as many `items` as its first record says.
    fn blocks(&mut self, items: &str, block: fn(&mut Self) -> Result<u64>) -> Result<()> {
        self.cursor.begin_data()?;
        let blocks = self.cursor.count("the number of blocks")?;
        let declared = self.cursor.count(&format!("the number of {items}"))?;
        let header = self.cursor.mark();
        if self.version == Version::V41 {
            self.cursor.tag("the smallest tag")?;
            self.cursor.tag("the largest tag")?;
        }
        self.cursor.end_record()?;
        let found: u64 = (0..blocks).map(|_| block(self)).sum::<Result<_>>()?;
        if found != declared {
            let place = self.cursor.place(header);
            bail!(Parse, "{place}: the section declares {declared} {items}, but its {blocks} blocks hold {found}");
        }
        Ok(())
    }

    /// The dimension and tag that begin a block.
    fn block_entity(&mut self) -> Result<(usize, i32)> {
        if self.version == Version::V41 {
            return Ok((self.cursor.dimension()?, self.cursor.integer("an entity's tag")?));
        }
        let tag = self.cursor.integer("an entity's tag")?;
        Ok((self.cursor.dimension()?, tag))
    }

    fn node_block(&mut self) -> Result<u64> {
        let (dimension, entity) = self.block_entity()?;
        self.contents.mention_entity(dimension, entity);
        let parameters = match self.cursor.integer("whether the nodes are parametric")? {
            0 => 0,
            1 => dimension,
            other => return Err(self.cursor.fault(format!("whether nodes are parametric is 0 or 1, not {other}"))),
        };
        let count = self.cursor.count("the number of nodes in a block")?;
        self.cursor.end_record()?;
        if self.version == Version::V41 && count > 0 {
            // Some programs put these on one line.
            for _ in 0..count {
                self.cursor.skip_blank();
                self.node_tag()?;
            }
            self.cursor.end_record()?;
        }
        for _ in 0..count {
            if self.version == Version::V40 {
                self.node_tag()?;
            }
            self.position()?;
            self.cursor.skip_reals(parameters, "a parametric coordinate")?;
            self.cursor.end_record()?;
        }
        Ok(count)
    }

    fn element_block(&mut self) -> Result<u64> {
        let (dimension, entity) = self.block_entity()?;
        let cell_type = self.element_type()?;
        if cell_type.dimension() != dimension {
            return Err(self.cursor.fault(format!("{cell_type} cannot lie on an entity of dimension {dimension}")));
        }
        let count = self.cursor.count("the number of elements in a block")?;
        self.contents.use_entity(dimension, entity, self.cursor.mark());
        self.cursor.end_record()?;
        for _ in 0..count {
            let tag = self.cursor.tag("an element's tag")?;
            self.element(cell_type, Owner::Entity(entity), tag)?;
        }
        Ok(count)
    }

    /// The periodic links, which format 2 has as text in a binary file too. Writers break their lines in several ways.
    fn links(&mut self) -> Result<()> {
        if self.version >= Version::V40 { self.cursor.begin_data() } else { self.cursor.end_record() }?;
        for _ in 0..self.link_count("the number of periodic links", false)? {
            self.cursor.skip_blank();
            let dimension = self.cursor.dimension()?;
            self.cursor.integer("a periodic entity's tag")?;
            self.cursor.integer("the tag of a periodic entity's master")?;
            self.cursor.skip_blank();
            let (affine, count) = self.link_map()?;
            let mut pairs = Vec::new();
            for _ in 0..count {
                self.cursor.skip_blank();
                let image = self.cursor.tag("a periodic node's tag")?;
                let master = self.cursor.tag("the tag of a periodic node's master")?;
                // A link may name nodes that were not saved, since they lie in no physical group.
                let [master, image] = [master, image].map(|tag| self.contents.nodes.find(tag));
                pairs.extend(master.zip(image).map(<[u32; 2]>::from));
            }
            self.contents.links.push(Link { dimension, affine, pairs });
        }
        Ok(())
    }

    /// A count in `$Periodic`. Format 4.0 stores some of them as narrowly as tags.
    fn link_count(&mut self, what: &str, is_wide: bool) -> Result<u64> {
        self.cursor.skip_blank();
        if is_wide { self.cursor.count(what) } else { self.cursor.tag(what) }
    }

    /// A link's affine map, if it has one, and the number of its pairs of nodes.
    fn link_map(&mut self) -> Result<(Option<[f64; 16]>, u64)> {
        const PAIRS: &str = "the number of periodic nodes";
        let has_map = if self.version == Version::V41 {
            match self.link_count("the number of values in an affine map", true)? {
                0 => false,
                16 => true,
                other => return Err(self.cursor.fault(format!("an affine map has 0 or 16 values, not {other}"))),
            }
        } else if self.version == Version::V40 && self.cursor.encoding.is_some() {
            // A count of −1 announces a map.
            match self.link_count(PAIRS, true)? {
                u64::MAX | 0xffff_ffff => true,
                count => return Ok((None, count)),
            }
        } else {
            self.cursor.run(Caseless("Affine")).is_some()
        };
        let mut affine = has_map.then_some([0.0; 16]);
        for value in affine.iter_mut().flatten() {
            self.cursor.skip_blank();
            *value = self.cursor.real("a value of an affine map")?;
            if !value.is_finite() {
                return Err(self.cursor.fault(format!("an affine map holds {value}, which is not finite")));
            }
        }
        Ok((affine, self.link_count(PAIRS, true)?))
    }
}

/// A group's tag, without the sign by which Gmsh marks an entity that is in the group reversed.
#[inline]
fn physical_tag(cursor: &mut Cursor) -> Result<i32> {
    cursor.integer("a group's tag")?.checked_abs().ok_or_else(|| cursor.fault("the group's tag is out of range"))
}

/// Passes over a count and that many integers.
fn skip_list(cursor: &mut Cursor, count: &str, item: &str) -> Result<()> {
    (0..cursor.count(count)?).try_for_each(|_| cursor.integer(item).map(drop))
}
