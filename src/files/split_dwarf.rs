//! Split DWARF: finds the `.dwo` file, or the part of a `.dwp` package, that a skeleton unit stands for.

use super::dwarf::{bytes, load_dwarf, Bytes};
use super::open::try_elf;
use crate::arch::Endian;
use crate::message::Result;
use crate::symbols::elf::Elf;
use crate::text::{base_name, Escaped};
use gimli::{DebugCuIndex, DwoId, IndexSectionId, SectionId};
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Each with its column in a package's index. The strings are common to all units.
const SECTIONS: [(SectionId, Option<IndexSectionId>); 7] = [
    (SectionId::DebugInfo, Some(IndexSectionId::DebugInfo)),
    (SectionId::DebugAbbrev, Some(IndexSectionId::DebugAbbrev)),
    (SectionId::DebugLoc, Some(IndexSectionId::DebugLoc)),
    (SectionId::DebugLocLists, Some(IndexSectionId::DebugLocLists)),
    (SectionId::DebugRngLists, Some(IndexSectionId::DebugRngLists)),
    (SectionId::DebugStrOffsets, Some(IndexSectionId::DebugStrOffsets)),
    (SectionId::DebugStr, None),
];

/// What a program keeps of a unit that was split off.
pub struct Skeleton<'a> {
    pub id: DwoId,
    /// Where it was compiled.
    pub folder: &'a [u8],
    pub name: &'a [u8],
}

/// A `.dwo` or `.dwp` file.
struct SplitFile {
    /// By [`SECTIONS`].
    sections: Vec<Vec<u8>>,
    /// Empty unless it is a package.
    index: Vec<u8>,
    endian: Endian,
    path: PathBuf,
}

pub struct SplitUnit {
    file: Rc<SplitFile>,
    /// Its part of each section.
    parts: [Range<usize>; SECTIONS.len()],
}

impl SplitUnit {
    fn sections(&self) -> gimli::Dwarf<Bytes<'_>> {
        let section = |id| {
            let index = SECTIONS.iter().position(|known| known.0 == id)?;
            self.file.sections[index].get(self.parts[index].clone())
        };
        let mut dwarf = load_dwarf(&|id| section(id).unwrap_or_default(), self.file.endian);
        dwarf.file_type = gimli::DwarfFileType::Dwo;
        dwarf
    }

    /// It has just the one unit. The addresses are in `program`.
    pub fn dwarf<'a>(&'a self, program: &gimli::Dwarf<Bytes<'a>>) -> gimli::Dwarf<Bytes<'a>> {
        let mut dwarf = self.sections();
        dwarf.make_dwo(program);
        dwarf
    }
}

impl SplitFile {
    fn read(file: &Elf, path: PathBuf) -> Rc<SplitFile> {
        let mut sections = Vec::new();
        for (id, _) in SECTIONS {
            // Each type unit may have a section of its own, under the same name.
            let mut data = Vec::new();
            for section in &file.sections {
                if Some(file.section_name(section)) == id.dwo_name().map(str::as_bytes) {
                    data.append(&mut file.section_data(section).unwrap_or_default());
                }
            }
            sections.push(data);
        }
        let index = file.data_of(".debug_cu_index").unwrap_or_default();
        Rc::new(SplitFile { sections, index, endian: file.endian, path })
    }

    /// The ID is a hash of the unit, so no other build's is taken.
    fn unit(self: &Rc<Self>, id: DwoId) -> Option<SplitUnit> {
        let mut unit = SplitUnit { file: self.clone(), parts: Default::default() };
        for ((part, data), (_, column)) in unit.parts.iter_mut().zip(&self.sections).zip(SECTIONS) {
            part.end = if self.index.is_empty() || column.is_none() { data.len() } else { 0 };
        }
        if !self.index.is_empty() {
            let index = DebugCuIndex::from(bytes(&self.index, self.endian)).index().ok()?;
            for part in index.sections(index.find(id.0)?).ok()? {
                if let Some(column) = SECTIONS.iter().position(|known| known.1 == Some(part.section)) {
                    unit.parts[column] = part.offset as usize..part.offset.checked_add(part.size)? as usize;
                }
            }
        }
        let (dwarf, mut start) = (unit.sections(), unit.parts[0].start);
        let mut headers = dwarf.units();
        loop {
            let header = headers.next().ok()??;
            let end = start + header.length_including_self();
            // gimli computes with the address size unchecked.
            if matches!(header.address_size(), 4 | 8)
                && dwarf.unit(header).is_ok_and(|unit| unit.dwo_id == Some(id))
            {
                unit.parts[0] = start..end;
                return Some(unit);
            }
            start = end;
        }
    }
}

/// Finds the split units of one program.
#[derive(Default)]
pub struct SplitDwarf {
    /// The paths that the program and its debug file are known by.
    programs: Vec<PathBuf>,
    /// `None` until they are looked for.
    packages: Option<Vec<Rc<SplitFile>>>,
}

impl SplitDwarf {
    pub fn of(paths: &[&Path]) -> SplitDwarf {
        let mut programs = Vec::new();
        for &path in paths.iter().filter(|path| !path.as_os_str().is_empty()) {
            programs.push(path.to_owned());
            programs.extend(path.canonicalize().ok());
        }
        SplitDwarf { programs, packages: None }
    }

    /// `in_sysroots` gives the files of a name. The error says what is wrong, and the remedy.
    pub fn unit(
        &mut self,
        skeleton: &Skeleton,
        in_sysroots: &mut dyn FnMut(&[u8]) -> Vec<PathBuf>,
    ) -> Result<SplitUnit> {
        let open = |path: PathBuf| Some(SplitFile::read(&try_elf(&path)?, path));
        let packages = self.packages.get_or_insert_with(|| {
            let mut paths = Vec::new();
            for program in &self.programs {
                let program = program.as_os_str().as_bytes();
                for name in [program, program.strip_suffix(b".debug").unwrap_or(program)] {
                    let name = [name, b".dwp"].concat();
                    for path in
                        [OsStr::from_bytes(&name).into()].into_iter().chain(in_sysroots(base_name(&name)))
                    {
                        let path = path.canonicalize().ok();
                        paths.extend(path.filter(|path| !paths.contains(path)));
                    }
                }
            }
            paths.into_iter().filter_map(open).collect()
        });
        if let Some(unit) = packages.iter().find_map(|package| package.unit(skeleton.id)) {
            return Ok(unit);
        }

        let (name, base) = (OsStr::from_bytes(skeleton.name), base_name(skeleton.name));
        let as_built = Path::new(OsStr::from_bytes(skeleton.folder)).join(name);
        let mut paths = vec![as_built.clone()];
        for folder in self.programs.iter().filter_map(|program| program.parent()) {
            paths.extend([folder.join(&as_built), folder.join(name), folder.join(OsStr::from_bytes(base))]);
        }
        let mut unfit = None;
        let mut try_all = |paths: Vec<PathBuf>| {
            paths.into_iter().filter_map(open).find_map(|file| {
                unfit.get_or_insert_with(|| file.clone());
                file.unit(skeleton.id)
            })
        };
        if let Some(unit) = try_all(paths).or_else(|| try_all(in_sysroots(base))) {
            return Ok(unit);
        }
        let wanted = Escaped::path(&as_built);
        let remedy = "put this build's .dwo or .dwp file beside the program, or in a --sysroot";
        Err(match unfit.as_ref().or(packages.first()) {
            None => failure!("its split DWARF is in {wanted}, which is missing: {remedy}"),
            Some(file) if file.sections[0].is_empty() => failure!(
                "its split DWARF in {} is empty or damaged: build it again",
                Escaped::path(&file.path)
            ),
            Some(file) => failure!(
                "its split DWARF is in {wanted}, and {} is from another build: {remedy}",
                Escaped::path(&file.path)
            ),
        })
    }
}
